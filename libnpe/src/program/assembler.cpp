#include "program/assembler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "device/routing.hpp"
#include "support/text.hpp"

namespace npe::detail::program {
namespace {

// A processor may have a name of the user's own, but a slip for BRISC would put it on another NoC.
std::string processor_name(const std::string& given) {
  static const std::vector<std::string_view> known{"BRISC", "NCRISC", "TRISC", "ERISC"};
  const std::size_t letters = std::min(given.find_first_of("_0123456789"), given.size());
  for (const std::string_view name : known) {
    if (equal_ignoring_case(given.substr(0, letters), name))
      return std::string(name) + given.substr(letters);
  }
  if (const auto meant = likely_meant(given.substr(0, letters), known))
    throw InputError(fmt::format("there is no processor '{}'; did you mean '{}'?", given, *meant));
  return given;
}

std::string at_kernel(const Processor& processor, Core core, std::string_view problem) {
  return fmt::format("{} on core ({},{}): {}", processor.name, core.column, core.row, problem);
}

void drop_unused_chips(Program& program) {
  const device::Device& device = program.device();
  if (program.chips.size() == 1) return;
  std::vector<bool> used(program.chips.size());
  for_each_tile(program, [&](device::TileId tile) { used[device.chip_index(tile)] = true; });
  std::erase_if(program.chips, [&](int chip) { return !used[chip]; });
  for_each_tile(program, [&](device::TileId& tile) {
    const auto chip = static_cast<int>(device.chip_index(tile));
    tile = device.tile_id(chip_index(program, chip), device.coord(tile));
  });
}

}  // namespace

Assembler::Assembler(device::System system, bool profiled)
    : profiled_(profiled),
      costs_(system.device.constants, profiled),
      columns_(system.device.worker_columns()),
      rows_(system.device.worker_rows()),
      banks_(system.device.dram_banks()),
      targets_(program_.system.device, program_) {
  program_.system = std::move(system);
  program_.chips.resize(program_.device().chip_count());
  std::iota(program_.chips.begin(), program_.chips.end(), 0);
}

Coord Assembler::physical(const Place& place, Noc noc) const {
  const device::Device& device = program_.device();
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
  return device.dram_channels[banks_[bank]].bank_tiles[device::index_of(noc)];
}

void Assembler::add_queue(const std::string& name, std::int64_t slots) {
  if (slots < 1) throw InputError(fmt::format("the queue '{}' needs at least one slot", name));
  if (!queue_slots_.emplace(name, slots).second) {
    throw InputError(fmt::format("the queue '{}' is declared twice", name));
  }
}

Kernel Assembler::kernel(Core core, const std::string& proc, int chip) {
  const std::string name = processor_name(proc);
  const device::Device& device = program_.device();
  if (chip < 0 || chip >= device.chip_count()) {
    throw InputError(
        fmt::format("there is no chip {}: {} has {}", chip, device.name, device.chip_count()));
  }
  const device::TileId tile = device.tile_id(chip, physical(core, Noc::noc0));
  const auto [entry, is_new] = kernel_ids_.try_emplace({tile, name}, kernels_.size());
  if (is_new) {
    kernels_.push_back({.chip = chip, .core = core, .context = {}});
    constexpr std::size_t kFewSteps = 32;  // Most kernels have more, and growing to them is slow.
    program_.processors.emplace_back(Processor{tile, name, 0, {}}).steps.reserve(kFewSteps);
  }
  return {*this, entry->second};
}

void Assembler::fail(std::size_t kernel, std::string_view problem) const {
  throw InputError(at_kernel(program_.processors[kernel], kernels_[kernel].core, problem));
}

void Assembler::check_rounds(std::size_t kernel, std::int64_t rounds) const {
  if (rounds < 0 || rounds > kMaxSteps)
    fail(kernel, fmt::format("a repeat runs 0 to {} times", kMaxSteps));
}

void Assembler::aim(std::size_t kernel, const Place& place, Transfer& transfer) const {
  transfer.target = program_.device().tile_id(kernels_[kernel].chip, physical(place, transfer.noc));
  if (const auto* page = std::get_if<Page>(&place)) {
    const auto& [page_bytes, shard_pages, address] = page->buffer;
    transfer.address = page_address(address, std::max(page_bytes, transfer.bytes), shard_pages,
                                    page->index, bank_count());
  }
}

Transfer Assembler::transfer(std::size_t kernel, TransferKind kind, std::int64_t bytes,
                             const TransferOptions& options) {
  if (bytes < 1 || bytes > kMaxTransferBytes) fail(kernel, "a transfer has 1 to 2^40 bytes");
  const device::Device& device = program_.device();
  if (std::cmp_not_equal(options.vc, kDefaultVc) &&
      (options.vc < 0 || options.vc >= device.request_choices()))
    fail(kernel, fmt::format("vc must be 0 to {}", device.request_choices() - 1));
  if (kind != TransferKind::multicast && (options.linked || options.loopback)) {
    fail(kernel, "only a multicast can be linked or loop back");
  }
  if (kind == TransferKind::read && (options.posted || !options.signal.empty())) {
    fail(kernel, "a read cannot be posted or raise a semaphore");
  }
  const Noc usual = program_.processors[kernel].name == "BRISC" ? Noc::noc1 : Noc::noc0;
  const Noc noc = options.noc.value_or(device.usable(usual));
  device::check_noc(noc, device);
  Context& context = kernels_[kernel].context;
  (kind == TransferKind::read ? context.has_read : context.has_written)[device::index_of(noc)] =
      true;
  return {.bytes = bytes,
          .target = {},
          .semaphore = options.signal.empty() ? kNone : semaphore(options.signal),
          .kind = kind,
          .noc = noc,
          .vc = static_cast<std::uint8_t>(options.vc),
          .posted = options.posted,
          .linked = options.linked};
}

void Assembler::add(std::size_t kernel, const Effect& effect, Cycle call_cycles) {
  if (++step_count_ > kMaxSteps) fail(kernel, fmt::format("more than {} steps", kMaxSteps));
  KernelState& state = kernels_[kernel];
  const Step step{std::exchange(state.compute_cycles, 0), effect, profiled_,
                  static_cast<std::int32_t>(call_cycles)};
  const auto* transfer = step.as<Transfer>();
  if (transfer || step.waits_for_others()) {
    // Holding a tree while waiting for another processor could block that one for ever.
    std::optional<Target>& linked = state.context.linked_target;
    if (linked && (!transfer || transfer->target != *linked)) {
      fail(kernel,
           "after a linked multicast, the next transfer must be a multicast to the same "
           "cores, with no semaphore or queue wait between them");
    }
    linked = transfer && transfer->linked ? std::optional(transfer->target) : std::nullopt;
  }
  program_.processors[kernel].steps.push_back(step);
}

void Assembler::add_transfer(std::size_t kernel, const Transfer& transfer,
                             const TransferOptions& options) {
  const Cycle issue_cycles = options.issue_cycles.value_or(costs_.issue);
  if (issue_cycles < 0 || issue_cycles > INT32_MAX) fail(kernel, "issue_cycles is out of range");
  add(kernel, transfer, issue_cycles);
}

void Assembler::move_page(const Kernel& kernel, TransferKind kind, const PageWalk& walk,
                          std::int64_t bytes, const TransferOptions& options) {
  Transfer page = transfer(kernel.index_, kind, bytes, options);
  physical(Bank{0}, page.noc);  // Throws if there is no DRAM.
  page.target = static_cast<PageWalkId>(program_.page_walks.size());
  program_.page_walks.push_back(walk);
  program_.processors[kernel.index_].is_rolled = true;
  add_transfer(kernel.index_, page, options);
}

void Assembler::send_packet(const Kernel& kernel, const device::FabricSend& send,
                            std::int64_t bytes, const TransferOptions& options) {
  Transfer packet = transfer(kernel.index_, TransferKind::send, bytes, options);
  packet.target = route(kernel.index_, packet.noc, send);
  TransferOptions paced = options;
  const Cycle worker_cycles =
      device::whole_cycles(program_.device().constants.fabric_worker_cycles);
  paced.issue_cycles = options.issue_cycles.value_or(std::max<Cycle>(costs_.issue, worker_cycles));
  add_transfer(kernel.index_, packet, paced);
}

void Assembler::send_data(const Kernel& kernel, device::FabricSend send, std::int64_t bytes,
                          const TransferOptions& options) {
  const auto packet_bytes =
      static_cast<std::int64_t>(program_.device().constants.fabric_packet_bytes);
  if (bytes / packet_bytes > kMaxSteps)
    fail(kernel.index_, fmt::format("the send's packets are more than {} steps", kMaxSteps));
  TransferOptions unsignalled = options;
  unsignalled.signal.clear();
  for (; bytes > packet_bytes; bytes -= packet_bytes)
    send_packet(kernel, send, packet_bytes, unsignalled);
  if (!options.signal.empty() && bytes > kSignalBytes) send.increment = device::Increment::flushed;
  send_packet(kernel, send, bytes, options);
}

void Assembler::add_barrier(std::size_t kernel, Awaited awaited) {
  const Context& context = kernels_[kernel].context;
  const auto& used = awaited == Awaited::reads ? context.has_read : context.has_written;
  for (const Noc noc : device::kAllNocs) {
    if (used[device::index_of(noc)])
      add(kernel, Barrier{0, costs_.barrier_exit, awaited, noc}, costs_.barrier_entry);
  }
}

void Assembler::add_queue_step(std::size_t kernel, const std::string& name, std::int64_t slots,
                               QueueCall call) {
  const auto declared = queue_slots_.find(name);
  if (declared == queue_slots_.end()) {
    std::vector<std::string_view> names;
    names.reserve(queue_slots_.size());
    for (const auto& [known, size] : queue_slots_) names.emplace_back(known);
    fail(kernel, fmt::format("the queue '{}' is not declared{}", name,
                             names.empty() ? "" : "; " + suggestion(name, names)));
  }
  if (slots < 1 || slots > declared->second) {
    fail(kernel, fmt::format("cannot use {} slots of queue '{}', which has {}", slots, name,
                             declared->second));
  }
  const auto [entry, is_new] =
      queue_ids_.try_emplace({program_.processors[kernel].tile, name}, queue_ids_.size());
  if (is_new) program_.queues.push_back({name, declared->second});
  add(kernel, QueueStep{slots, entry->second, call});
}

// A first round that changes the context, say by first using a NoC, differs from the rest. It then
// stays a loop of one round, and the rest follow in another.
void Assembler::add_loop(std::size_t kernel, std::int64_t rounds,
                         const std::function<void()>& body) {
  for (; rounds > 0; --rounds) {
    const Context before = kernels_[kernel].context;
    const std::size_t begin = program_.processors[kernel].steps.size();
    const std::int64_t steps_before = step_count_;
    add(kernel, LoopBegin{1});
    body();
    add(kernel, LoopEnd{});
    program_.processors[kernel].is_rolled = true;
    if (kernels_[kernel].context != before) continue;

    program_.processors[kernel].steps[begin].effect = LoopBegin{rounds};
    step_count_ =
        steps_before + (rounds * std::max<std::int64_t>(1, step_count_ - steps_before - 2));
    if (step_count_ > kMaxSteps) fail(kernel, fmt::format("more than {} steps", kMaxSteps));
    return;
  }
}

std::uint32_t Assembler::semaphore(const std::string& name) {
  const auto [entry, is_new] = semaphore_ids_.try_emplace(name, semaphore_ids_.size());
  if (is_new) program_.semaphore_names.push_back(name);
  return entry->second;
}

std::uint32_t Assembler::zone(const std::string& name) {
  const auto [entry, is_new] = zone_ids_.try_emplace(name, zone_ids_.size());
  if (is_new) program_.zones.push_back({name});
  return entry->second;
}

RouteId Assembler::route(std::size_t kernel, Noc noc, const device::FabricSend& send) {
  if (const auto known = route_ids_.find({kernel, noc, send}); known != route_ids_.end()) {
    return known->second;
  }
  const auto crossings = program_.system.fabric->route(kernels_[kernel].chip, send);
  return route_ids_[{kernel, noc, send}] =
             targets_.route(program_.processors[kernel].tile, noc, send, crossings);
}

Program Assembler::finished(Program program) const {
  if (kernels_.empty()) throw InputError("the program has no kernels");
  for (std::size_t i = 0; i < kernels_.size(); ++i) {
    if (kernels_[i].context.linked_target) {
      throw InputError(at_kernel(program.processors[i], kernels_[i].core,
                                 "the last multicast of a linked run must not be linked"));
    }
    program.processors[i].steps.push_back({kernels_[i].compute_cycles, OnlyCompute{}});
  }
  drop_unused_chips(program);
  return program;
}

}  // namespace npe::detail::program
