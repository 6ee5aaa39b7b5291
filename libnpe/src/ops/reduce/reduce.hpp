#pragma once

#include "ops/definition.hpp"

// The two device ops of which `sum`, `mean`, `max` and `min` are made.
namespace npe::detail::ops {

enum class ReduceMath : std::uint8_t { sum, max, min };
const std::vector<std::string_view>& names_of(ReduceMath any);
enum class ReduceDim : std::uint8_t { w, h, hw };
const std::vector<std::string_view>& names_of(ReduceDim any);

/// Reduces each batch over its width, its height or both.
struct Reduce : Definition<Reduce> {
  ReduceMath math_op = ReduceMath::sum;
  ReduceDim dim = ReduceDim::w;
  std::int64_t num_h_slices = 1;  ///< Each gives one row of a row-major output.
  bool on_vector_engine = false;
  bool negate = false;  ///< Before and after a maximum, which makes it a minimum.
  std::optional<bool> tiled_output;
  NPE_FIELDS(math_op, dim, num_h_slices, on_vector_engine, negate, tiled_output)

  static Signature describe();
  void from_report(ReportedCall& call) override;
  std::vector<TensorSpec> infer(const DeviceOp& op) override;
  void choose(DeviceOp& op) override;
  void check(const DeviceOp& op) const override;
  void lower(KernelSet& kernels) const override;
};

/// Adds up the tiles along batch dimensions, each in a device op of its own.
struct FastReduceNc : Definition<FastReduceNc> {
  Shape dims;
  NPE_FIELDS(dims)

  static Signature describe();
  void from_report(ReportedCall& call) override;
  std::vector<TensorSpec> infer(const DeviceOp& op) override;
  void check(const DeviceOp& op) const override;
  std::vector<Op> parts(const DeviceOp& op) const override;
  void lower(KernelSet& kernels) const override;
};

/// Of the first input, each once, from the last to the first.
std::vector<std::size_t> descending_dims(const DeviceOp& op, const Shape& dims);
/// Reductions accumulate in float32 unless they are told otherwise.
void choose_accumulation(DeviceOp& op);

}  // namespace npe::detail::ops
