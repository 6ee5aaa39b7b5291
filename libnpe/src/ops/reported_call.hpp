#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ops/op.hpp"
#include "ops/printed.hpp"

namespace npe::detail::ops {

constexpr std::string_view kHiddenDimensions =
    "its tensors have more than four dimensions, and a report lists only the last four";

/// What a row of an ops report says of a call. Nothing that was measured is in it.
struct ReportedCall {
  Op op;              ///< With the row's inputs, whose shapes have four dimensions.
  TensorSpec output;  ///< The last, if it has several.
  Printed attributes;
  std::vector<std::string> compute_kernels;  ///< Their files' stems.
  std::vector<std::string> data_kernels;
  std::int64_t cores = 1;  ///< That it ran on.
  Core grid;               ///< Those that ttnn could use.
  /// The memory in which each input's producer left it, where that is known.
  std::vector<std::optional<MemoryConfig>> inherited;

  bool knows_cores = true;  ///< Otherwise `cores` is the whole grid.

  std::vector<TensorSpec> outputs = {};  // NOLINT(readability-redundant-member-init)
  std::string_view factory = {};  // NOLINT(readability-redundant-member-init): only in a graph.
  /// The decode position that the user gave, for ops that read theirs from a tensor.
  std::optional<std::int64_t> position = std::nullopt;

  // An op sets these where its shards do not follow from its other tensors and its cores.
  bool changes_shards = false;
  bool chooses_output_shards = false;

  /// Whether the name of one of its kernels, or of its program factory, holds that text.
  bool runs(std::string_view part) const;
  /// Takes the outputs' types and memory from the row, for an op that has several.
  void keep_all_outputs();
  /// The first dimension in which the output differs from the first input, else the last.
  std::int64_t changed_dim() const;
  /// Whether the last input is the output, which the caller had allocated.
  bool ends_with_output() const;
  /// Says that its output is that input, which it updates in place.
  void updates(std::int64_t input) { op.outputs[0].input = input; }
  /// Drops further inputs, such as an output that the caller had allocated.
  void keep_inputs(std::size_t count) { op.inputs.resize(std::min(count, op.inputs.size())); }
  void add_older_kernel(bool is_used, OlderKernel kernel) {
    if (is_used) op.settings.older_kernels.push_back(kernel);
  }
  /// A report names each tensor's memory, but not its shards. They are those of the output, of the
  /// input's producer, or else even ones on the op's cores.
  void guess_shards(int dram_banks);
};

/// Its height and width in tiles, or in elements if it is row-major.
std::pair<std::int64_t, std::int64_t> extent_of(const TensorSpec& spec);

/// Gives a tensor that lacks shards those of `memory`, if they cover it and are `count` in number.
void take_shards(TensorSpec& spec, const std::optional<MemoryConfig>& memory,
                 std::optional<std::int64_t> count = std::nullopt);

}  // namespace npe::detail::ops
