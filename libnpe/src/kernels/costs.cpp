#include "kernels/costs.hpp"

#include <fmt/format.h>

#include <array>

namespace npe::detail::kernels {
namespace {

// An instruction of the matrix engine covers 8 rows of 16 elements, and an unpacker fills as many
// in two cycles, whatever their type.
constexpr double kInstructionsPerTile = 8;
constexpr double kInstructionsPerProduct = 16;
constexpr double kFewestUnpackCycles = 16;

// Earlier releases had a shorter GELU and a longer exponential, and ran ReLU as a lower bound.
struct OlderFunction {
  std::string_view cost;
  std::string_view then;
};
constexpr std::array kOlderFunctions{OlderFunction{"vector.gelu", "vector.gelu.older"},
                                     OlderFunction{"vector.exp", "vector.exp.older"},
                                     OlderFunction{"vector.relu", "vector.relu_min"}};
// These take a more exact exponential when the registers hold float32.
constexpr std::array<std::string_view, 3> kOnExponential{"vector.exp", "vector.sigmoid",
                                                         "vector.silu"};

double tile_kib(DataType type) { return as_real(tile_bytes(type)) / 1024; }

}  // namespace

double OpCosts::operator()(std::string_view name) {
  for (const auto& [known, cycles] : used_) {
    if (known == name) return cycles;
  }
  const auto found = costs_.cycles.find("op." + std::string(name));
  if (found != costs_.cycles.end()) return used_.emplace_back(name, found->second).second;
  throw DeviceError(
      fmt::format("the kernel costs for {} lack 'op.{}'; only wormhole_b0 and "
                  "blackhole have the costs of ttnn's kernels built in",
                  op_.device.name, name));
}

double OpCosts::unpack(DataType type) {
  return std::max(kFewestUnpackCycles, tile_kib(type) * (*this)("unpack.kib"));
}

double OpCosts::pack(const Pass& pass) {
  return (tile_kib(pass.to) * (*this)("pack.kib")) + (*this)("pack.tile");
}

// The matrix engine waits for the unpacker, so the slower of the two counts.
double OpCosts::engine_cycles(const Pass& pass, std::int64_t tiles) {
  const double phases = 1 + static_cast<int>(op_.fidelity);
  const double steps = as_real(tiles * pass.depth);
  if (pass.math == Math::product) {
    // For each step of the inner dimension, it holds a tile of one operand while the other's
    // stream past, each through its own unpacker.
    const std::int64_t height = std::min(tiles, pass.block_height);
    const std::int64_t width = divide_up(tiles, height);
    DataType held = pass.from;
    DataType streamed = pass.with.value_or(held);
    if (width < height) std::swap(held, streamed);
    const auto load = [&](std::int64_t count, DataType type) {
      return as_real(count) *
             std::max(kFewestUnpackCycles, tile_kib(type) * (*this)("unpack.operand_kib"));
    };
    const double unpacking = std::max(load(tiles, streamed), load(std::min(height, width), held));
    const double multiplying =
        as_real(tiles) * phases * kInstructionsPerProduct * (*this)("math.instruction");
    return (as_real(pass.depth) * (std::max(unpacking, multiplying) + (*this)("matmul.step"))) +
           (pass.reloaded ? as_real(tiles) * (unpack(*pass.reloaded) + (*this)("unpack.tile")) : 0);
  }
  if (pass.math == Math::tilize)
    return steps * (*this)("tilize.tile") * std::max(1.0, tile_kib(pass.from) / 2);
  // The two unpackers share most of their ports to L1.
  const double first = unpack(pass.from);
  const double second = pass.with ? unpack(*pass.with) / (pass.with_column ? 2 : 1) : 0;
  const double unpacking =
      std::max({first, second, (first + second) * (*this)("unpack.together")}) +
      (*this)("unpack.tile");
  if (pass.math == Math::reduce_rows)
    return steps * std::max(unpacking, (*this)("math.reduce_rows"));
  return steps *
         std::max(unpacking, kInstructionsPerTile * (pass.math == Math::multiply ? phases : 1));
}

double OpCosts::block_cycles(const Pass& pass, std::int64_t tiles) {
  const double computing = engine_cycles(pass, tiles) + (as_real(tiles) * pass.vector_cycles);
  const double packing = as_real(tiles) * (pack(pass) + pass.packer_vector_cycles);
  std::string_view swap = "block";
  if (pass.math == Math::product) swap = "matmul.subblock";
  if (pass.math == Math::tilize) swap = "tilize.strip";
  if (pass.math == Math::untilize) swap = "untilize.strip";
  return (op_.dst_full_sync ? computing + packing : std::max(computing, packing)) + (*this)(swap);
}

double OpCosts::cycles_of(const Pass& pass) {
  const std::int64_t whole_blocks = pass.tiles / pass.block;
  const std::int64_t rest = pass.tiles % pass.block;
  return (whole_blocks > 0 ? as_real(whole_blocks) * block_cycles(pass, pass.block) : 0) +
         (rest > 0 ? block_cycles(pass, rest) : 0);
}

double OpCosts::vector(const ElementFunction& function, bool approximates) {
  if (approximates && !function.approximate_cost.empty()) return (*this)(function.approximate_cost);
  if (function.cost.empty()) return 0;
  const auto* older = std::ranges::find(kOlderFunctions, function.cost, &OlderFunction::cost);
  const bool is_older = older != kOlderFunctions.end() && op_.predates(kFlushingRelease);
  const bool is_longer = op_.fp32_dest_acc && std::ranges::count(kOnExponential, function.cost) > 0;
  return (*this)(is_older ? older->then : function.cost) +
         (is_longer ? (*this)("vector.exp.float32") : 0);
}

double OpCosts::vector_work() {
  double cycles = 0;
  for (const ElementFunction& function : op_.functions)
    cycles += vector(function, op_.approximates);
  return cycles;
}

std::set<std::string> OpCosts::used() const {
  std::set<std::string> names;
  for (const auto& [name, cycles] : used_) names.insert("op." + std::string(name));
  return names;
}

}  // namespace npe::detail::kernels
