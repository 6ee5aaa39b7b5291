#include "search/guess.hpp"

#include <map>

#include "ops/lower.hpp"

namespace npe::detail::search {
namespace {

constexpr program::Budget kGuessBudget{1000, 250};
// These only order the candidates: a transfer's round trip, and what the whole NoC carries when
// every core reads from every other.
constexpr double kRoundTripCycles = 300;
constexpr double kScatteredBytesPerCycle = 500;
constexpr double kConversionLaunchCycles = 1200;

double dram_rate_of(const device::Device& device) {
  return device.constants.dram_bytes_per_cycle *
         as_real(std::max<std::int64_t>(1, std::ssize(device.dram_banks())));
}

struct Loads {
  void add(const program::Sample& sample) {
    const program::Program& program = sample.program;
    busy_cycles.resize(program.processors.size());
    for (std::size_t i = 0; i < program.processors.size(); ++i) {
      const program::Processor& processor = program.processors[i];
      std::vector times{sample.weight};
      busy_cycles[i] += sample.weight * as_real(processor.start);
      for (const program::Step& step : processor.steps) {
        const double waiting = step.is<program::Barrier>() ? kRoundTripCycles : 0;
        busy_cycles[i] +=
            times.back() * (as_real(step.compute_cycles + step.call_cycles) + waiting);
        if (const auto* loop = step.as<program::LoopBegin>())
          times.push_back(times.back() * as_real(loop->rounds));
        if (step.is<program::LoopEnd>()) times.pop_back();
        if (const auto* transfer = step.as<program::Transfer>())
          add(*transfer, processor.tile, program, times.back() * as_real(transfer->bytes));
      }
    }
  }

  void add(const program::Transfer& transfer, device::TileId own, const program::Program& program,
           double bytes) {
    const auto* tile = std::get_if<device::TileId>(&transfer.target);
    port_bytes[{own, transfer.noc}] += bytes;
    if (!transfer.is_unicast() || program.device().chip_index(own) > 0) return;
    const bool is_dram = tile == nullptr || program::is_at_dram(transfer, program.device());
    if (is_dram) dram_bytes += bytes;
    if (is_dram || spreads_in_l1)
      spread_bytes[{own, transfer.noc, transfer.is_read(), !is_dram}] += bytes;
  }

  double cycles(const device::Device& device, const kernels::SpreadTraffic& traffic) const {
    std::vector<kernels::SpreadFlow> flows;
    flows.reserve(spread_bytes.size());
    for (const auto& [flow, bytes] : spread_bytes)
      flows.push_back(
          {std::get<0>(flow), std::get<1>(flow), std::get<2>(flow), std::get<3>(flow), bytes});
    double most = std::max(dram_bytes / dram_rate_of(device), traffic.busiest_link_cycles(flows));
    for (const double own : busy_cycles) most = std::max(most, own);
    for (const auto& [port, bytes] : port_bytes)
      most = std::max(most, bytes / device.constants.flit_bytes);
    return most;
  }

  bool spreads_in_l1 = false;
  std::vector<double> busy_cycles;
  std::map<std::pair<device::TileId, Noc>, double> port_bytes;
  double dram_bytes = 0;
  std::map<std::tuple<device::TileId, Noc, bool, bool>, double> spread_bytes;
};

}  // namespace

Guess guess_of(const ops::DeviceOp& op, const kernels::SpreadTraffic& traffic) {
  const ops::LoweredOp lowered = ops::lower(op, op.target.data().costs, kGuessBudget);
  const auto spreads = [](const TensorSpec& spec) {
    return spec.memory.is_l1 && !spec.is_sharded();
  };
  Loads loads;
  loads.spreads_in_l1 = spreads(op.output()) || std::ranges::any_of(op.inputs, spreads);
  for (const program::Sample& sample : lowered.samples) loads.add(sample);
  return {std::max(1.0, loads.cycles(op.device, traffic)), lowered.l1_bytes - op.l1_tensor_bytes(),
          lowered.warnings.has("model-unchecked")};
}

double guessed_conversion_cycles(const TensorSpec& from, const TensorSpec& to,
                                 const device::Device& device) {
  const double bytes = as_real(from.pages() * from.page_bytes());
  double rate =
      from.memory.is_l1 && to.memory.is_l1 ? kScatteredBytesPerCycle : dram_rate_of(device);
  for (const TensorSpec* side : {&from, &to}) {
    if (side->is_sharded())
      rate = std::min(rate, as_real(side->memory.core_count()) * device.constants.flit_bytes);
  }
  return kConversionLaunchCycles + (bytes / rate);
}

}  // namespace npe::detail::search
