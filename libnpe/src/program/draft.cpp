#include "program/draft.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "device/routing.hpp"
#include "support/text.hpp"

namespace npe::detail {
namespace {

template <class Visit>
void for_each_tile(Program& program, const Visit& visit) {
  for (Processor& processor : program.processors) {
    visit(processor.tile);
    for (Step& step : processor.steps) {
      if (step.kind == StepKind::read || step.kind == StepKind::write) visit(step.target);
    }
  }
  for (InitialCount& count : program.initial_counts) visit(count.tile);
  for (Rectangle& rectangle : program.rectangles) std::ranges::for_each(rectangle.receivers, visit);
  for (std::vector<Leg>& legs : program.routes) {
    for (Leg& leg : legs) {
      visit(leg.from);
      visit(leg.to);
    }
  }
}

void drop_unused_chips(Program& program, const Device& device) {
  if (program.chips.size() == 1) return;
  std::vector<bool> used(program.chips.size());
  for_each_tile(program, [&](TileId tile) { used[device.chip_index(tile)] = true; });
  std::erase_if(program.chips, [&](int chip) { return !used[chip]; });
  for_each_tile(program, [&](TileId& tile) {
    const auto chip = static_cast<int>(device.chip_index(tile));
    tile = device.tile_id(chip_index(program, chip), device.coord(tile));
  });
}

}  // namespace

Draft::Draft(System system, bool profiled)
    : system_(std::move(system)),
      profiled_(profiled),
      columns_(system_.device.worker_columns()),
      rows_(system_.device.worker_rows()),
      banks_(system_.device.dram_banks()),
      targets_(system_.device, program_) {
  program_.chips.resize(system_.device.chip_count());
  std::iota(program_.chips.begin(), program_.chips.end(), 0);
}

Coord Draft::physical(const Place& place, Noc noc) const {
  const Device& device = system_.device;
  if (const auto* core = std::get_if<Core>(&place)) {
    const bool inside = core->column >= 0 && core->column < grid().column && core->row >= 0 &&
                        core->row < grid().row;
    if (inside && device.is_live_worker({columns_[core->column], rows_[core->row]})) {
      return {columns_[core->column], rows_[core->row]};
    }
    throw InputError(fmt::format("core ({},{}) is not among the {}x{} workers of {}", core->column,
                                 core->row, grid().column, grid().row, device.name));
  }
  if (const auto* at = std::get_if<Coord>(&place)) {
    if (device.contains(*at)) return *at;
    throw InputError(fmt::format("tile ({},{}) is outside the {}x{} grid of {}", at->x, at->y,
                                 device.width, device.height, device.name));
  }
  std::int64_t bank = 0;
  if (const auto* page = std::get_if<Page>(&place)) {
    if (page->index < 0 || page->buffer.shard_pages < 1) {
      throw InputError("pages count from 0, and a shard has at least one");
    }
    bank = page->index / page->buffer.shard_pages % std::max(1, bank_count());
  } else {
    bank = std::get<Bank>(place).index;
  }
  if (bank < 0 || bank >= bank_count()) {
    throw InputError(
        fmt::format("there is no bank {}: {} has {} DRAM banks", bank, device.name, bank_count()));
  }
  return device.dram_channels[banks_[bank]].bank_tiles[index_of(noc)];
}

void Draft::add_queue(const std::string& name, std::int64_t slots) {
  if (slots < 1) throw InputError(fmt::format("the queue '{}' needs at least one slot", name));
  const Queue queue{slots, semaphore(fmt::format("free slots in queue '{}'", name)),
                    semaphore(fmt::format("filled slots in queue '{}'", name))};
  if (!queues_.emplace(name, queue).second) {
    throw InputError(fmt::format("the queue '{}' is declared twice", name));
  }
}

Kernel Draft::kernel(Core core, const std::string& proc, int chip) {
  const Device& device = system_.device;
  if (chip < 0 || chip >= device.chip_count()) {
    throw InputError(
        fmt::format("there is no chip {}: {} has {}", chip, device.name, device.chip_count()));
  }
  const TileId tile = device.tile_id(chip, physical(core, Noc::noc0));
  const auto [entry, is_new] = kernel_ids_.try_emplace({tile, proc}, kernels_.size());
  if (is_new) {
    kernels_.push_back({.chip = chip, .core = core, .open_link = std::nullopt});
    program_.processors.push_back({tile, proc, 0, std::nullopt, {}});
  }
  return {*this, entry->second};
}

void Draft::fail(std::size_t kernel, std::string_view problem) const {
  const Core core = kernels_[kernel].core;
  throw InputError(fmt::format("{} on core ({},{}): {}", program_.processors[kernel].name,
                               core.column, core.row, problem));
}

TileId Draft::tile(std::size_t kernel, const Place& place, Noc noc) const {
  return system_.device.tile_id(kernels_[kernel].chip, physical(place, noc));
}

Step Draft::transfer(std::size_t kernel, StepKind kind, std::int64_t bytes,
                     const TransferOptions& options) {
  const Constants& constants = system_.device.constants;
  const Cycle issue_cycles = options.issue_cycles.value_or(
      whole_cycles(profiled_ ? constants.traced_issue_cycles : constants.issue_cycles));
  if (bytes < 1 || bytes > kMaxTransferBytes) fail(kernel, "a transfer has 1 to 2^40 bytes");
  if (options.vc < 0 || options.vc >= kUnicastVcs) fail(kernel, "vc must be 0 to 3");
  if (issue_cycles < 0 || issue_cycles > INT32_MAX) fail(kernel, "issue_cycles is out of range");
  if (kind != StepKind::multicast && (options.linked || options.loopback)) {
    fail(kernel, "only a multicast can be linked or loop back");
  }
  if (kind == StepKind::read && (options.posted || !options.signal.empty())) {
    fail(kernel, "a read cannot be posted or raise a semaphore");
  }
  const Noc usual = program_.processors[kernel].name == "BRISC" ? Noc::noc1 : Noc::noc0;
  const Noc noc = options.noc.value_or(usual);
  KernelState& state = kernels_[kernel];
  (kind == StepKind::read ? state.has_read : state.has_written)[index_of(noc)] = true;
  return {.amount = bytes,
          .semaphore = options.signal.empty()
                           ? kNone
                           : semaphore(fmt::format("semaphore '{}'", options.signal)),
          .call_cycles = static_cast<std::int32_t>(issue_cycles),
          .kind = kind,
          .noc = noc,
          .vc = static_cast<std::uint8_t>(options.vc),
          .posted = options.posted,
          .linked = options.linked};
}

void Draft::add(std::size_t kernel, Step step) {
  if (++step_count_ > kMaxSteps) fail(kernel, fmt::format("more than {} steps", kMaxSteps));
  KernelState& state = kernels_[kernel];
  // Holding a tree while waiting for another processor could block that one for ever.
  if (state.open_link && (is_transfer(step.kind) || step.kind == StepKind::wait_semaphore)) {
    if (step.kind != StepKind::multicast || step.target != state.open_link->target) {
      fail(kernel,
           "after a linked multicast, the next transfer must be a multicast to the same "
           "cores, with no semaphore or queue wait between them");
    }
    state.open_link.reset();
  }
  if (step.linked) state.open_link = step;
  step.compute_cycles = std::exchange(state.compute_cycles, 0);
  program_.processors[kernel].steps.push_back(step);
}

void Draft::add_barrier(std::size_t kernel, StepKind kind) {
  const Constants& constants = system_.device.constants;
  KernelState& state = kernels_[kernel];
  const auto& used = kind == StepKind::wait_reads ? state.has_read : state.has_written;
  const Cycle exit_cycles = whole_cycles(constants.barrier_exit_cycles);
  const Cycle entry_cycles =
      profiled_ ? std::max<Cycle>(0, whole_cycles(constants.traced_barrier_cycles) - exit_cycles)
                : 0;
  for (const Noc noc : {Noc::noc0, Noc::noc1}) {
    if (!used[index_of(noc)]) continue;
    add(kernel, {.call_cycles = static_cast<std::int32_t>(entry_cycles), .kind = kind, .noc = noc});
    state.compute_cycles = exit_cycles;
  }
}

void Draft::add_queue_step(std::size_t kernel, const std::string& name, std::int64_t slots,
                           std::uint32_t Queue::* semaphore, StepKind kind) {
  const auto found = queues_.find(name);
  if (found == queues_.end()) {
    std::vector<std::string_view> names;
    names.reserve(queues_.size());
    for (const auto& [known, queue] : queues_) names.emplace_back(known);
    fail(kernel, fmt::format("the queue '{}' is not declared{}", name,
                             names.empty() ? "" : "; " + suggestion(name, names)));
  }
  const Queue& queue = found->second;
  if (slots < 1 || slots > queue.slots) {
    fail(kernel,
         fmt::format("cannot use {} slots of queue '{}', which has {}", slots, name, queue.slots));
  }
  initial_counts_[{program_.processors[kernel].tile, queue.free}] = queue.slots;
  add(kernel, {.amount = slots, .semaphore = queue.*semaphore, .kind = kind, .on_queue = true});
}

std::uint32_t Draft::semaphore(const std::string& description) {
  const auto [entry, is_new] = semaphore_ids_.try_emplace(description, semaphore_ids_.size());
  if (is_new) program_.semaphore_names.push_back(description);
  return entry->second;
}

std::uint32_t Draft::zone(const std::string& name) {
  const auto [entry, is_new] = zone_ids_.try_emplace(name, zone_ids_.size());
  if (is_new) program_.zones.push_back({name, std::nullopt});
  return entry->second;
}

std::uint32_t Draft::route(std::size_t kernel, Noc noc, const FabricSend& send) {
  if (const auto known = route_ids_.find({kernel, noc, send}); known != route_ids_.end()) {
    return known->second;
  }
  const auto crossings = system_.fabric->route(kernels_[kernel].chip, send);
  return route_ids_[{kernel, noc, send}] =
             targets_.route(program_.processors[kernel].tile, noc, send, crossings);
}

Program Draft::finish() const {
  if (kernels_.empty()) throw InputError("the program has no kernels");
  Program program = program_;
  program.profiled = profiled_;
  for (std::size_t i = 0; i < kernels_.size(); ++i) {
    if (kernels_[i].open_link) fail(i, "the last multicast of a linked run must not be linked");
    program.processors[i].steps.push_back(
        {.compute_cycles = kernels_[i].compute_cycles, .kind = StepKind::finish});
  }
  for (const auto& [semaphore, count] : initial_counts_) {
    program.initial_counts.push_back({semaphore.first, semaphore.second, count});
  }
  drop_unused_chips(program, system_.device);
  return program;
}

}  // namespace npe::detail
