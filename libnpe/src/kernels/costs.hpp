#pragma once

#include <set>
#include <string>
#include <string_view>

#include "kernels/launch.hpp"
#include "program/kernel_costs.hpp"

namespace npe::detail::kernels {

/// The `op.` entries of the kernel costs, with a note of which ones were used.
class OpCosts {
 public:
  OpCosts(const Launch& op, const program::KernelCosts& costs) : op_(op), costs_(costs) {}

  /// Throws DeviceError if there is none of that name. `name` must outlive this.
  double operator()(std::string_view name);
  // For one tile.
  double unpack(DataType type);
  double pack(DataType type);
  double vector(VectorWork work);
  double vector_work();
  /// One trip through the compute kernel, whose unpacker and packer work side by side.
  double pass(DataType from, DataType to) {
    return std::max(unpack(from), pack(to)) + (*this)("tile");
  }

  std::set<std::string> used() const;

 private:
  const Launch& op_;
  const program::KernelCosts& costs_;
  std::vector<std::pair<std::string_view, double>> used_;  // Few, and asked for at every step.
};

}  // namespace npe::detail::kernels
