#include "whatif/transfer_edits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "device/routing.hpp"
#include "npe/error.hpp"
#include "program/step_cursor.hpp"
#include "whatif/banks.hpp"
#include "whatif/reordering.hpp"

namespace npe::detail::whatif {

using program::Transfer;

namespace {

template <class Edit>
void for_each_selected(EditedSteps& steps, const Edit& edit) {
  for (EditedStep& step : steps) {
    if (step.selected && step.is<Transfer>()) edit(step, *step.as<Transfer>());
  }
}

// A transfer that another processor waits for shrinks to its signal.
void drop(EditedSteps& steps) {
  for_each_selected(steps, [](EditedStep& step, Transfer& transfer) {
    transfer.bytes = std::min(transfer.bytes, program::kSignalBytes);
    if (!transfer.signals()) step.remove_effect();
  });
}

void scale(EditedSteps& steps, double factor) {
  for_each_selected(steps, [&](EditedStep& /*step*/, Transfer& transfer) {
    if (transfer.only_signals() || transfer.bytes == 0) return;
    const double bytes = static_cast<double>(transfer.bytes) * factor;
    if (bytes > static_cast<double>(program::kMaxTransferBytes)) {
      throw InputError(
          fmt::format("scaling makes a transfer larger than {} bytes", program::kMaxTransferBytes));
    }
    transfer.bytes = std::max<std::int64_t>(1, std::llround(bytes));
    if (transfer.address != program::kNone)
      transfer.address = static_cast<std::uint32_t>(std::llround(transfer.address * factor));
  });
}

void split(EditedSteps& steps, std::int64_t factor, const program::Program& program) {
  if (std::ssize(steps) * factor > program::kMaxSteps / std::ssize(program.processors)) {
    throw InputError(fmt::format("splitting makes more than {} steps", program::kMaxSteps));
  }
  for (EditedStep step : std::exchange(steps, {})) {
    auto* rest = step.as<Transfer>();
    const bool splits = step.selected && rest != nullptr && !rest->only_signals();
    for (std::int64_t parts = splits ? std::min(factor, rest->bytes) : 1; parts > 1; --parts) {
      auto& part = std::get<Transfer>(steps.emplace_back(step).effect);
      part.bytes /= parts;
      part.semaphore = program::kNone;
      rest->bytes -= part.bytes;
      if (rest->address != program::kNone) rest->address += static_cast<std::uint32_t>(part.bytes);
      step.compute_cycles = 0;
    }
    steps.push_back(step);
  }
}

// A signal overtakes no data on its own NoC, which kernels rely on. So it goes where its data goes.
void change_noc(EditedSteps& steps, std::optional<Noc> wanted, program::Program& program) {
  const device::Device& device = program.device();
  std::map<std::pair<program::Target, Noc>, Noc> noc_of_data;
  std::map<program::Target, program::Target>
      mirrored;  // Each rectangle's twin for the other direction.
  for (EditedStep& step : steps) {
    auto* transfer = step.as<Transfer>();
    if (transfer == nullptr) continue;
    const Noc other = device::kAllNocs[(device::index_of(transfer->noc) + 1) %
                                       std::max<std::size_t>(2, device.noc_count)];
    Noc noc = step.selected ? wanted.value_or(other) : transfer->noc;
    const std::pair way{transfer->target, transfer->noc};
    if (transfer->only_signals() && noc_of_data.contains(way)) noc = noc_of_data[way];
    if (!transfer->is_read()) noc_of_data[way] = noc;
    if (std::exchange(transfer->noc, noc) == noc) continue;

    if (transfer->is_unicast()) transfer->target = target_on(noc, transfer->tile(), device);
    const bool turns_round =
        device.nocs[device::index_of(noc)].step != device.nocs[device::index_of(way.second)].step;
    if (transfer->kind != TransferKind::multicast || !turns_round) continue;
    const auto [twin, is_new] = mirrored.try_emplace(
        transfer->target, static_cast<program::RectangleId>(program.rectangles.size()));
    if (is_new) {
      program::Rectangle area = program.rectangle(*transfer);
      std::swap(area.first, area.last);
      program.rectangles.push_back(std::move(area));
    }
    transfer->target = twin->second;
  }
}

// Only reads, since writes on different NoCs could overtake each other.
void use_both_nocs(EditedSteps& steps, const device::Device& device) {
  std::size_t reads = 0;
  for_each_selected(steps, [&](EditedStep& /*step*/, Transfer& transfer) {
    if (!transfer.is_read()) return;
    transfer.noc = reads++ % 2 == 0 ? Noc::noc0 : Noc::noc1;
    transfer.target = target_on(transfer.noc, transfer.tile(), device);
  });
}

// A core keeps to one channel, since only then do its writes and signals arrive in order. For that
// reason too, its writes change all together or not at all.
void rotate_vcs(EditedSteps& steps, Coord core, const device::Device& device) {
  bool writes_change = false;
  for_each_selected(steps, [&](EditedStep& /*step*/, Transfer& transfer) {
    writes_change |= transfer.kind == TransferKind::write;
  });
  for (EditedStep& step : steps) {
    auto* transfer = step.as<Transfer>();
    if (transfer && transfer->is_unicast() && (transfer->is_read() ? step.selected : writes_change))
      transfer->vc = (core.x + core.y) % device.request_choices();
  }
}

void remove_profiler(EditedSteps& steps, const device::Constants& constants) {
  for (EditedStep& step : steps) {
    if (step.selected && step.is<program::ProfilerFlush>()) step.remove_effect();
    if (step.selected && std::exchange(step.profiled, false))
      change_call_costs({constants, true}, {constants, false}, step);
  }
}

// A tree that stayed reserved for a multicast that no longer follows would block others for ever.
void end_broken_links(EditedSteps& steps) {
  Transfer* linked = nullptr;
  for (EditedStep& step : steps) {
    auto* transfer = step.as<Transfer>();
    if (transfer == nullptr && !step.waits_for_others() && &step != &steps.back()) continue;
    if (linked && (!transfer || transfer->target != linked->target || transfer->noc != linked->noc))
      linked->linked = false;
    linked = transfer && transfer->linked ? transfer : nullptr;
  }
}

// Other changes leave loops rolled.
bool needs_each_round(const Change& change) {
  return !change.banks.empty() || change.drop || change.merge || change.split || change.swap_noc ||
         change.noc || change.both_nocs || change.stagger_banks || change.reads_in_flight;
}

// Any other change does as much for an op without transfers as it was meant to.
bool is_about_transfers(const Change& change) {
  return needs_each_round(change) || change.scale_bytes || change.rotate_vcs ||
         !change.cores.empty() || !change.chips.empty() || !change.procs.empty() ||
         !change.zones.empty() || !change.types.empty();
}

// Returns whether any transfer moved. `rank` counts the earlier processors of the same name.
bool edit(const Change& change, program::Processor& processor, std::size_t rank, EditedSteps steps,
          const std::set<std::uint32_t>& drained_queues, program::Program& program) {
  const device::Device& device = program.device();
  Reorderer reorderer(program, drained_queues, steps);
  if (needs_each_round(change)) name_barriers(steps);
  if (change.drop) drop(steps);
  if (change.scale_bytes) scale(steps, *change.scale_bytes);
  if (change.merge > 1) reorderer.merge(change.merge.value_or(1));
  if (change.split > 1) split(steps, change.split.value_or(1), program);
  if (change.swap_noc || change.noc) change_noc(steps, change.noc, program);
  if (change.reads_in_flight > 1) reorderer.read_ahead(change.reads_in_flight.value_or(1));
  if (change.no_profiler) remove_profiler(steps, device.constants);
  if (change.stagger_banks) stagger_banks(steps, rank, device);
  if (change.both_nocs) use_both_nocs(steps, device);
  if (change.rotate_vcs) rotate_vcs(steps, device.coord(processor.tile), device);
  if (needs_each_round(change)) end_broken_links(steps);
  processor.steps = needs_each_round(change)
                        ? count_barriers(steps)
                        : std::vector<program::Step>(steps.begin(), steps.end());
  return reorderer.has_moved_any();
}

}  // namespace

device::TileId target_on(Noc noc, device::TileId target, const device::Device& device) {
  const int channel = device.dram_channel_at(device.coord(target));
  if (channel < 0) return target;
  return device.tile_id(device.chip_index(target),
                        device.dram_channels[channel].bank_tiles[device::index_of(noc)]);
}

void change_call_costs(const program::CallCosts& before, const program::CallCosts& after,
                       program::Step& step) {
  // A call that was quicker than usual gains less, and none costs less than the new least.
  const auto swap_cost = [&](std::int32_t& cycles, std::int32_t program::CallCosts::* cost) {
    if (cycles == 0 && before.*cost > 0) return;  // It stands for no call of its own.
    cycles = std::max(std::min(cycles, after.*cost), cycles + after.*cost - before.*cost);
  };
  if (step.is<Transfer>()) swap_cost(step.call_cycles, &program::CallCosts::issue);
  if (auto* wait = step.as<program::SemaphoreWait>())
    swap_cost(wait->exit_cycles, &program::CallCosts::semaphore_exit);
  if (auto* barrier = step.as<program::Barrier>()) {
    // A wait with a single record has its entry's cost in its exit.
    const bool is_one_record = step.call_cycles == 0 && barrier->exit_cycles > before.barrier_exit;
    swap_cost(is_one_record ? barrier->exit_cycles : step.call_cycles,
              &program::CallCosts::barrier_entry);
    swap_cost(barrier->exit_cycles, &program::CallCosts::barrier_exit);
  }
}

void edit_transfers(const Change& change, program::Program& program, Warnings& warnings) {
  if (needs_each_round(change)) program::unroll(program);
  const std::vector<program::Queue> old_queues = program.queues;
  std::set<std::uint32_t> drained_queues;
  for (const auto& [queue, step] : find_drains(program)) drained_queues.insert(queue);

  bool matched = false;
  bool moved = false;
  std::map<std::string, std::size_t> ranks;
  for (program::Processor& processor : program.processors) {
    EditedSteps steps = select_steps(change, program, processor);
    if (steps.empty()) continue;
    for_each_selected(steps, [&](EditedStep& /*step*/, Transfer& /*transfer*/) { matched = true; });
    moved |=
        edit(change, processor, ranks[processor.name]++, std::move(steps), drained_queues, program);
  }
  for (const auto& [queue, at] : find_drains(program)) {
    if (!drained_queues.contains(queue)) continue;
    program.processors[at.processor].steps[at.step].as<program::QueueStep>()->slots +=
        program.queues[queue].capacity() - old_queues[queue].capacity();
  }
  if (!matched && is_about_transfers(change)) warn_of_empty_selection(warnings);
  if (!matched || moved || (change.merge <= 1 && change.reads_in_flight <= 1)) return;
  warnings.add("nothing-moved", [] {
    return "no transfer could be merged or issued earlier, so the change has no effect. There is "
           "no second transfer to merge with, no barrier to move past, or a wait for another "
           "processor in between. Restructuring the kernel may still gain";
  });
}

}  // namespace npe::detail::whatif
