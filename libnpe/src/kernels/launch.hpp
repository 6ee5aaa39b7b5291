#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "device/device.hpp"
#include "kernels/element_function.hpp"
#include "npe/tensor.hpp"
#include "support/arithmetic.hpp"

namespace npe::detail::kernels {

// Releases of ttnn, by the number after "0.".
constexpr int kNewestRelease = 81;
/// From this one on, streaming writers flush, and no longer wait for each acknowledgement.
constexpr int kFlushingRelease = 66;

/// Each step takes the matrix engine one more pass.
enum class Fidelity : std::uint8_t { lofi, hifi2, hifi3, hifi4 };
const std::vector<std::string_view>& names_of(Fidelity any);

/// Where earlier releases' kernels differ. docs/ops.md describes each.
enum class OlderKernel : std::uint8_t {
  barrier_per_write,
  barrier_per_page,
  filled_broadcast,
  untilize_by_rows,
  slow_untilize,
  whole_heads
};
const std::vector<std::string_view>& names_of(OlderKernel any);

struct Input : TensorSpec {
  std::string name = {};                  // NOLINT(readability-redundant-member-init)
  std::vector<std::int64_t> values = {};  // NOLINT(readability-redundant-member-init)
};

struct Output : TensorSpec {
  std::optional<std::size_t> updated_input = std::nullopt;  ///< It takes that one's place.
};

/// What an op's kernels are built from, with nothing left open.
struct Launch {
  std::string function;
  device::Device device;
  device::ChipMesh chips;  ///< Those that take part.
  Core grid;               ///< The cores that ttnn may use.
  std::vector<Input> inputs;
  std::vector<Output> outputs;

  Fidelity fidelity = Fidelity::hifi4;
  bool fp32_dest_acc = false;
  bool packer_l1_acc = false;
  bool dst_full_sync = false;  ///< Math and the packer take turns with all the registers.
  bool approximates = false;
  bool is_unrolled = false;  ///< Its program has every call of the real kernels, as for a trace.
  bool is_traced = false;    ///< It follows another op at once, as under a Metal trace.
  std::vector<ElementFunction> functions;  ///< Applied to each tile of the output.
  int release = kNewestRelease;            ///< Of the ttnn whose kernels it runs.
  std::vector<OlderKernel> older_kernels;

  const Output& output() const { return outputs.front(); }
  /// The input that has ttnn's `name`, or null.
  const Input* input(std::string_view name) const {
    const auto found = std::ranges::find(inputs, name, &Input::name);
    return found == inputs.end() ? nullptr : &*found;
  }
  /// The type in which a compute kernel keeps results between its passes.
  DataType kept_type() const { return fp32_dest_acc ? DataType::float32 : DataType::bfloat16; }
  /// How many tiles the compute kernel's registers hold at once.
  std::int64_t register_tiles() const { return (fp32_dest_acc ? 4 : 8) * (dst_full_sync ? 2 : 1); }
  bool uses(OlderKernel kernel) const { return std::ranges::count(older_kernels, kernel) > 0; }
  bool predates(int later) const { return release < later; }
  /// What its tensors take of the fullest core's L1.
  std::int64_t l1_tensor_bytes() const;
};

}  // namespace npe::detail::kernels
