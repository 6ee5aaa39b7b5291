#include "program/rewrites.hpp"

#include <algorithm>
#include <utility>

namespace npe::detail {

void scale_schedule(Program& program, double factor) {
  const auto scaled = [&](Cycle cycles) {
    return whole_cycles(std::min(static_cast<double>(cycles) * factor, 2.0 * kMaxCycles));
  };
  for (Processor& processor : program.processors) {
    processor.start = scaled(processor.start);
    for (Step& step : processor.steps) step.compute_cycles = scaled(step.compute_cycles);
  }
}

void separate_signals(Program& program) {
  for (Processor& processor : program.processors) {
    for (Step step : std::exchange(processor.steps, {})) {
      const bool is_on_chip = step.kind == StepKind::write || step.kind == StepKind::multicast;
      if (is_on_chip && step.semaphore != kNone && step.amount > kSignalBytes) {
        processor.steps.emplace_back(step).semaphore = kNone;
        step.compute_cycles = 0;
        step.amount = kSignalBytes;
      }
      processor.steps.push_back(step);
    }
  }
}

void drop_local_transfers(Program& program, const Device& device) {
  const auto block_of = [&](TileId tile) {
    return Coord{device.coord(tile).x / 2, device.coord(tile).y / 2};
  };
  for (Processor& processor : program.processors) {
    std::vector<Step> kept;
    Cycle carried_cycles = 0;
    for (Step step : processor.steps) {
      const bool is_local =
          is_unicast(step.kind) && block_of(step.target) == block_of(processor.tile);
      if ((is_local || step.kind == StepKind::multicast) && step.semaphore == kNone) {
        carried_cycles += step.compute_cycles + step.call_cycles;
      } else {
        step.compute_cycles += std::exchange(carried_cycles, 0);
        kept.push_back(step);
      }
    }
    processor.steps = std::move(kept);
  }
}

}  // namespace npe::detail
