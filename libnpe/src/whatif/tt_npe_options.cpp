#include "whatif/tt_npe_options.hpp"

#include <algorithm>

#include "program/step_cursor.hpp"
#include "whatif/edited_steps.hpp"

namespace npe::detail::whatif {

void scale_schedule(program::Program& program, double factor) {
  const auto scaled = [&](Cycle cycles) {
    return device::whole_cycles(
        std::min(static_cast<double>(cycles) * factor, 2.0 * device::kMaxCycles));
  };
  for (program::Processor& processor : program.processors) {
    processor.start = scaled(processor.start);
    for (program::Step& step : processor.steps) step.compute_cycles = scaled(step.compute_cycles);
  }
}

void drop_local_transfers(program::Program& program) {
  const device::Device& device = program.device();
  const auto block_of = [&](device::TileId tile) {
    return Coord{device.coord(tile).x / 2, device.coord(tile).y / 2};
  };
  program::unroll(program);
  for (program::Processor& processor : program.processors) {
    EditedSteps steps = select_steps({}, program, processor);
    name_barriers(steps);
    for (EditedStep& step : steps) {
      const auto* transfer = step.as<program::Transfer>();
      if (transfer == nullptr || transfer->signals() || transfer->kind == TransferKind::send)
        continue;
      if (transfer->is_unicast() && block_of(transfer->tile()) != block_of(processor.tile))
        continue;
      step.compute_cycles += step.call_cycles;
      step.remove_effect();
    }
    processor.steps = count_barriers(steps);
  }
}

}  // namespace npe::detail::whatif
