#pragma once

#include <set>
#include <string>
#include <string_view>

#include "kernels/launch.hpp"
#include "program/kernel_costs.hpp"

// A compute kernel is a list of passes over tiles. Three threads work on a pass side by side: one
// unpacks tiles from L1, one runs the matrix and vector engines on them, and one packs the results
// back. The last two share the destination registers, which they swap after each block of tiles.
// So a block takes as long as its slowest thread, and the swap.
namespace npe::detail::kernels {

/// What the matrix engine does in a pass.
enum class Math : std::uint8_t {
  copy,  ///< Or transposes, which the unpacker does on the way.
  add,   ///< Or subtracts. Either operand may be broadcast.
  multiply,
  product,  ///< Of matrices.
  reduce_rows,
  reduce_columns,
  tilize,
  untilize
};

// NOLINTBEGIN(readability-redundant-member-init): callers may then omit any field.
struct Pass {
  std::string_view name;  ///< Passes of one name run the same code.
  Math math = Math::copy;
  std::int64_t tiles = 1;  ///< That it packs.
  DataType from = DataType::bfloat16;
  DataType to = DataType::bfloat16;
  std::optional<DataType> with = {};      ///< The second operand's.
  std::int64_t block = 1;                 ///< In tiles. For tilize and untilize, a whole strip.
  std::int64_t depth = 1;                 ///< Tiles, or pairs, that go into each packed tile.
  double vector_cycles = 0;               ///< For each packed tile.
  std::int64_t block_height = 1;          ///< Of a product's subblock.
  std::optional<DataType> reloaded = {};  ///< Partial sums, which a product unpacks first.
  double packer_vector_cycles = 0;  ///< Vector work that the pack thread runs beside the math.
  bool with_column = false;  ///< `with` is a broadcast column, so only its left faces are unpacked.
};
// NOLINTEND(readability-redundant-member-init)

/// The `op.` entries of the kernel costs, with a note of which ones were used.
class OpCosts {
 public:
  OpCosts(const Launch& op, const program::KernelCosts& costs) : op_(op), costs_(costs) {}

  /// Throws DeviceError if there is none of that name. `name` must outlive this.
  double operator()(std::string_view name);
  /// Of all its tiles, once its threads are under way.
  double cycles_of(const Pass& pass);
  /// The vector engine's time for one tile.
  double vector(const ElementFunction& function, bool approximates);
  double vector(std::string_view function, bool approximates = false) {
    return vector(element_function(function), approximates);
  }
  /// That of all the op's functions.
  double vector_work();

  std::set<std::string> used() const;

 private:
  double unpack(DataType type);
  double pack(const Pass& pass);
  double engine_cycles(const Pass& pass, std::int64_t tiles);
  double block_cycles(const Pass& pass, std::int64_t tiles);

  const Launch& op_;
  const program::KernelCosts& costs_;
  std::vector<std::pair<std::string_view, double>> used_;  // Few, and asked for at every step.
};

}  // namespace npe::detail::kernels
