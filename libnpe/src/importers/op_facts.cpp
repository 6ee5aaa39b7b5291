#include "importers/op_facts.hpp"

#include <fmt/ranges.h>

#include <span>

#include "device/device.hpp"
#include "kernels/launch.hpp"
#include "ops/printed.hpp"
#include "support/arithmetic.hpp"
#include "support/fields.hpp"

namespace npe::detail::importers {
namespace {

// The matrix engine multiplies two tiles in 16 cycles for each phase of the fidelity.
constexpr double kPhaseCycles = 16;

TensorFacts facts_of(const TensorSpec& spec) {
  const std::string_view buffer = spec.memory.is_l1 ? "l1" : "dram";
  return {spec.shape, std::string(name_of(spec.type)), spec.is_tiled ? "tile" : "row_major",
          spec.is_sharded() ? fmt::format("{} {}", buffer, name_of(spec.memory.sharding))
                            : std::string(buffer)};
}

std::string shape_text(const Shape& shape, std::size_t first = 0) {
  while (first + 2 < shape.size() && shape[first] == 1) ++first;
  return fmt::format("[{}]", fmt::join(std::span(shape).subspan(first), "x"));
}

std::string title_of(const CallCells& cells, const std::optional<npe::Op>& op) {
  const std::string_view name =
      cells.name.empty()
          ? "UnknownOP"
          : std::string_view(cells.name)
                .substr(cells.name.rfind(':') + 1, std::max<std::size_t>(1, cells.code.size()));
  if (cells.inputs.empty()) return cells.name;
  const TensorSpec& first = cells.inputs[0];
  if (cells.is({"matmul"}) && cells.inputs.size() > 1) {
    const std::int64_t batches = std::max(first.batches(), cells.inputs[1].batches());
    return fmt::format("{} {}{} x {}", name, batches > 1 ? fmt::format("{} x ", batches) : "",
                       shape_text(first.shape, 2), shape_text(cells.inputs[1].shape, 2));
  }
  const std::string function = op && cells.is({"unary", "binary"}) ? " " + op->function() : "";
  return fmt::format("{}{} {}", name, function, shape_text(first.shape));
}

double bytes_of(const CallCells& cells, bool in_l1) {
  double bytes = 0;
  for (const auto* tensors : {&cells.inputs, &cells.outputs}) {
    for (const TensorSpec& spec : *tensors) {
      const double elements = as_real(spec.height()) * as_real(spec.width());
      if (spec.memory.is_l1 == in_l1)
        bytes += elements * as_real(tile_bytes(spec.type)) / (kTileSide * kTileSide);
    }
  }
  return bytes;
}

// A core's two unpackers, its packers and its NoC ports together move no more than L1's 16 banks.
double least_l1_cycles(const CallCells& cells, const device::Device& device) {
  constexpr double kL1BytesPerCycle = 256;
  const std::int64_t cores =
      cells.cores.value_or(std::ssize(device.worker_columns()) * std::ssize(device.worker_rows()));
  return bytes_of(cells, true) / kL1BytesPerCycle / as_real(cores);
}

}  // namespace

void describe(const CallCells& cells, const npe::Device& device, graph::Node& node) {
  OpFacts& facts = node.facts.emplace();
  facts.title = title_of(cells, node.op);
  std::ranges::transform(cells.inputs, std::back_inserter(facts.inputs), facts_of);
  std::ranges::transform(cells.outputs, std::back_inserter(facts.outputs), facts_of);
  if (!cells.fidelity.empty()) facts.fidelity = cells.fidelity;
  facts.cores = cells.cores;
  facts.is_conversion =
      cells.is({"tilize", "shard", "typecast", "move", "copy"}) && !cells.is({"matmul"});
  if (!cells.problem.empty()) return;
  const TensorSpec& output = cells.outputs.back();
  facts.padding_pct = 100 * (1 - (as_real(output.side(1)) * as_real(output.side(0)) /
                                  as_real(output.batch_height()) / as_real(output.width())));

  const device::Constants& constants = device.data().constants;
  node.dram_bytes_per_ns = constants.dram_peak_rate() * constants.clock_ghz * device.banks();
  // These read or write only a part of their tensors, which the row does not tell.
  if (!cells.is({"cache", "sdpa", "attention", "embedding", "slice", "gather", "scatter", "sparse",
                 "sample"}))
    node.dram_bytes = bytes_of(cells, false);
  if (!node.op && node.dram_bytes && node.dram_bytes_per_ns > 0)
    node.floor_ns =
        std::floor(std::max(*node.dram_bytes / node.dram_bytes_per_ns,
                            least_l1_cycles(cells, device.data()) / constants.clock_ghz));
  const std::vector<std::string_view>& fidelities = names_of(kernels::Fidelity{});
  const auto fidelity = std::ranges::find(fidelities, cells.fidelity);
  if (!cells.is({"matmul", "conv"}) || cells.is({"sparse"}) || cells.inputs.size() < 2 ||
      !cells.cores || fidelity == fidelities.end())
    return;
  // A convolution's weights are one matrix, by which each row of its output is multiplied.
  const std::int64_t depth =
      cells.is({"conv"}) ? cells.inputs[1].height() : cells.inputs[0].width();
  const double products = as_real(output.height()) * as_real(depth) * as_real(output.width()) /
                          (kTileSide * kTileSide * kTileSide);
  // One core for each DRAM bank multiplies, and the others only hold shards.
  const bool is_by_banks = cells.inputs[1].is_sharded() && !cells.inputs[1].memory.is_l1;
  const std::int64_t readers =
      ops::Printed::parse(cells.attributes).find("num_workers_per_dram_bank").integer().value_or(1);
  const std::int64_t cores =
      is_by_banks ? std::max<std::int64_t>(1, device.banks() * readers) : *cells.cores;
  node.math_ns = products * kPhaseCycles * as_real(1 + (fidelity - fidelities.begin())) /
                 as_real(cores) / constants.clock_ghz;
}

}  // namespace npe::detail::importers
