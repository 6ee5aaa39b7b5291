#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "npe/change.hpp"
#include "npe/device.hpp"
#include "npe/tensor.hpp"

namespace npe {
namespace detail::kernels {
struct Target;
}
namespace detail::ops {
struct DeviceOp;
}

/// What ops run on: a device, a release of ttnn, and what its kernels cost there. Its copies share
/// one memory of the estimates that were made for it.
class Target {
 public:
  explicit Target(std::shared_ptr<const detail::kernels::Target> data) : data_(std::move(data)) {}
  /// `kernel_costs` is a file that `npe calibrate` wrote; by default the built-in costs are used.
  /// `ttnn_release` is such as "0.65"; by default the newest.
  explicit Target(const Device& device,
                  const std::optional<std::filesystem::path>& kernel_costs = std::nullopt,
                  const std::optional<std::string>& ttnn_release = std::nullopt);

  const Device& device() const;
  std::string ttnn_release() const;
  bool operator==(const Target& other) const;
  const detail::kernels::Target& data() const { return *data_; }

 private:
  std::shared_ptr<const detail::kernels::Target> data_;
};

/// One device op of ttnn, on a target. What its caller left open stays open, so after a change
/// ttnn's defaults are chosen again.
class Op {
 public:
  explicit Op(std::shared_ptr<const detail::ops::DeviceOp> data) : data_(std::move(data)) {}
  /// From the text of an op file, which docs/ops.md describes. A device or a target that is given
  /// outranks the one that the text names.
  explicit Op(const std::string& json, const std::optional<Device>& device = std::nullopt);
  Op(const std::string& json, const Target& target);

  /// ttnn's name for it.
  const std::string& function() const;
  const Target& target() const;
  /// With ttnn's names for them.
  std::vector<std::pair<std::string, TensorSpec>> inputs() const;
  std::vector<TensorSpec> outputs() const;
  /// The device ops that ttnn launches for it, in their order. For most calls that is the op
  /// itself.
  std::vector<Op> device_ops() const;
  /// As an op file, with all that ttnn would choose written out.
  std::string json() const;

  /// Ops are equal if they are the same call on equal targets.
  bool operator==(const Op& other) const;
  std::size_t hash() const;
  const detail::ops::DeviceOp& data() const { return *data_; }

 private:
  std::shared_ptr<const detail::ops::DeviceOp> data_;
};

/// The call with other tensors, configs or another device. Throws InputError if ttnn would refuse
/// it, or if the change is one of transfers, which only a Program has.
Op apply(const Op& op, const Change& change);

/// An op's time and its use of L1, or why it has none.
struct Estimate {
  std::optional<std::string> refusal;  ///< If there is one, the figures are 0.
  Cycle cycles = 0;
  double time_ns = 0;
  std::array<double, 2> range_ns{};
  std::int64_t l1_bytes = 0;  ///< Of its circular buffers and its tensors, on the fullest core.
  bool is_rough = false;      ///< It is from the first samples of a long op.
  NPE_FIELDS(refusal, cycles, time_ns, range_ns, l1_bytes, is_rough)
};

/// Of the op with the changes. The answer is remembered for every equal op, in memory and on disk.
Estimate estimate(const Op& op, const std::vector<Change>& changes = {}, Model model = Model::fast,
                  const Control& control = {});
/// The same, but a long op is timed from its first samples alone, which may be a few percent off.
Estimate rough_estimate(const Op& op, Model model = Model::fast, const Control& control = {});

}  // namespace npe
