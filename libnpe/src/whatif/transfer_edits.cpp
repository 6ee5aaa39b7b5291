#include "whatif/transfer_edits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <deque>
#include <ranges>
#include <tuple>

#include "device/routing.hpp"
#include "npe/error.hpp"
#include "support/text.hpp"

namespace npe::detail {
namespace {

bool is_barrier(const Step& step) {
  return is_wait(step.kind) && step.kind != StepKind::wait_semaphore;
}
bool only_signals(const Step& step) {
  return step.semaphore != kNone && step.amount <= kSignalBytes;
}
Noc other(Noc noc) { return noc == Noc::noc0 ? Noc::noc1 : Noc::noc0; }

bool covers(StepKind barrier, const Step& transfer) {
  if (transfer.kind == StepKind::read) return barrier == StepKind::wait_reads;
  if (transfer.atomic) return barrier == StepKind::wait_atomics;
  return barrier == StepKind::wait_writes || barrier == StepKind::wait_departures;
}

template <class Item, class Test>
bool passes(const std::vector<Item>& allowed, const Test& test) {
  return allowed.empty() || std::ranges::any_of(allowed, test);
}

struct MarkedStep : Step {
  bool selected = false;
};

// Each pass reads `steps_`, and emits the steps that take their place.
class Editor {
 public:
  Editor(const Change& change, const Device& device, Program& program, Processor& processor)
      : change_(change), device_(device), program_(program), processor_(processor) {}

  bool run() {
    if (!mark()) return false;
    if (change_.drop) drop();
    if (change_.scale_bytes != 1) scale();
    if (change_.merge > 1) merge();
    if (change_.split > 1) split();
    if (change_.swap_noc || change_.noc) change_noc();
    if (change_.reads_in_flight > 1) read_ahead();
    if (change_.no_profiler && program_.profiled) remove_profiler();
    processor_.steps.assign(steps_.begin(), steps_.end());
    return true;
  }

 private:
  bool selects_processor() const {
    const Selection& only = change_.only;
    const int chip = program_.chips[device_.chip_index(processor_.tile)];
    return passes(only.cores, [&](Coord at) { return at == device_.coord(processor_.tile); }) &&
           passes(only.chips, [&](int one) { return one == chip; }) &&
           passes(only.procs, [&](const std::string& name) {
             return equal_ignoring_case(name, processor_.name);
           });
  }

  int channel_of(const Step& step) const {
    return is_unicast(step.kind) ? device_.dram_channel_at(device_.coord(step.target)) : -1;
  }

  bool mark() {
    if (!selects_processor()) return false;
    const Selection& only = change_.only;
    const std::vector<int> banks = device_.dram_banks();
    int open_zones = 0;
    for (const Step& step : processor_.steps) {
      if (step.kind == StepKind::zone_begin || step.kind == StepKind::zone_end) {
        const std::string& zone = program_.zones[step.target].name;
        const bool named = passes(
            only.zones, [&](const std::string& name) { return equal_ignoring_case(name, zone); });
        if (named) open_zones += step.kind == StepKind::zone_begin ? 1 : -1;
      }
      steps_.push_back(
          {step, is_transfer(step.kind) && (only.zones.empty() || open_zones > 0) &&
                     passes(only.kinds, [&](StepKind kind) { return kind == step.kind; }) &&
                     passes(only.banks, [&](int bank) {
                       return bank < std::ssize(banks) && banks[bank] == channel_of(step);
                     })});
    }
    return std::ranges::any_of(steps_, &MarkedStep::selected);
  }

  void emit(MarkedStep step) {
    step.compute_cycles += step.kind == StepKind::pause ? 0 : std::exchange(carried_cycles_, 0);
    emitted_.push_back(step);
  }
  // The computing before a step still happens.
  void omit(const Step& step) { carried_cycles_ += step.compute_cycles; }
  void end_pass() { steps_ = std::exchange(emitted_, {}); }

  // A transfer that another processor waits for shrinks to its signal.
  void drop() {
    for (MarkedStep& step : steps_) {
      if (step.selected) step.amount = std::min(step.amount, kSignalBytes);
      step.selected&& step.semaphore == kNone ? omit(step) : emit(step);
    }
    end_pass();
  }

  void scale() {
    for (MarkedStep& step : steps_) {
      if (!step.selected || only_signals(step) || step.amount == 0) continue;
      const double bytes = static_cast<double>(step.amount) * change_.scale_bytes;
      if (bytes > static_cast<double>(kMaxTransferBytes)) {
        throw InputError(
            fmt::format("scaling makes a transfer larger than {} bytes", kMaxTransferBytes));
      }
      step.amount = std::max<std::int64_t>(1, std::llround(bytes));
    }
  }

  // Marks the last transfer of each group, and gives it the whole group's bytes. Larger DRAM pages
  // still go round the banks, so the k-th merged transfer takes the k-th old one's tile.
  std::vector<bool> form_groups() {
    struct Group {
      std::size_t last = 0;
      int count = 0;
      std::deque<TileId> targets;
    };
    std::map<std::tuple<StepKind, Noc, TileId>, Group> groups;
    std::vector<bool> absorbed(steps_.size());
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      MarkedStep& step = steps_[i];
      const bool meets_other_core = step.semaphore != kNone && !step.on_queue;
      if (meets_other_core) groups.clear();
      if (!step.selected || meets_other_core) continue;
      Group& group = groups[{step.kind, step.noc, channel_of(step) < 0 ? step.target : kNone}];
      group.targets.push_back(step.target);
      if (group.count++ % change_.merge == 0) {
        step.target = group.targets.front();
        group.targets.pop_front();
      } else {
        absorbed[group.last] = true;
        step.amount += steps_[group.last].amount;
        step.target = steps_[group.last].target;
      }
      group.last = i;
    }
    return absorbed;
  }

  // Barriers that are left with nothing to wait for go, and hand-overs follow the data.
  void merge() {
    const std::vector<bool> absorbed = form_groups();
    std::vector<MarkedStep> hand_overs;
    const MarkedStep* last_absorbed = nullptr;  // If no transfer has been issued since.
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      const MarkedStep& step = steps_[i];
      if (is_transfer(step.kind)) last_absorbed = absorbed[i] ? &step : nullptr;
      const bool is_held_up = last_absorbed != nullptr;
      if (absorbed[i] || (is_held_up && is_barrier(step) && covers(step.kind, *last_absorbed) &&
                          !awaits_transfer(step))) {
        omit(step);
      } else if (is_held_up && step.kind == StepKind::signal && step.on_queue) {
        omit(step);
        hand_overs.emplace_back(step).compute_cycles = 0;
      } else {
        if (step.kind == StepKind::signal || step.kind == StepKind::finish) {
          for (const MarkedStep& hand_over : std::exchange(hand_overs, {})) emit(hand_over);
        }
        emit(step);
      }
    }
    end_pass();
    if (std::ranges::count(absorbed, true) > 0) enlarge_queues();
  }

  bool awaits_transfer(const Step& barrier) const {
    const auto last =
        std::ranges::find_if(emitted_.rbegin(), emitted_.rend(), [&](const Step& step) {
          return step.kind == barrier.kind ||
                 (is_transfer(step.kind) && covers(barrier.kind, step));
        });
    return last != emitted_.rend() && is_transfer(last->kind);
  }

  // Fetching further ahead takes a larger circular buffer, so a reader no longer waits for room.
  void enlarge_queues() {
    bool reads_next = false;
    for (MarkedStep& step : std::views::reverse(steps_)) {
      if (is_transfer(step.kind)) reads_next = step.kind == StepKind::read && step.selected;
      if (reads_next && step.kind == StepKind::wait_semaphore && step.on_queue) step.amount = 0;
    }
  }

  void split() {
    if (std::ssize(steps_) * change_.split > kMaxSteps / std::ssize(program_.processors)) {
      throw InputError(fmt::format("splitting makes more than {} steps", kMaxSteps));
    }
    for (MarkedStep step : steps_) {
      const bool splits = step.selected && !only_signals(step);
      for (std::int64_t parts = splits ? std::min<std::int64_t>(change_.split, step.amount) : 1;
           parts > 1; --parts) {
        MarkedStep part = step;
        part.amount = step.amount / parts;
        part.semaphore = kNone;
        emit(part);
        step.amount -= part.amount;
        step.compute_cycles = 0;
      }
      emit(step);
    }
    end_pass();
  }

  void move_to_noc(Step& step, Noc noc) {
    if (noc == step.noc) return;
    step.noc = noc;
    if (is_unicast(step.kind)) step.target = target_on(noc, step.target, device_);
    if (step.kind != StepKind::multicast) return;
    const auto [entry, is_new] =
        mirrored_.try_emplace(step.target, static_cast<std::uint32_t>(program_.rectangles.size()));
    if (is_new) {
      Rectangle area = program_.rectangles[step.target];
      if (device_.nocs[0].step != device_.nocs[1].step) std::swap(area.first, area.last);
      program_.rectangles.push_back(std::move(area));
    }
    step.target = entry->second;
  }

  // A barrier follows the transfers that it waited for, to one NoC or to both.
  void change_noc() {
    std::map<std::pair<StepKind, Noc>, std::array<bool, 2>> awaited;
    for (MarkedStep step : steps_) {
      const Noc old_noc = step.noc;
      if (step.selected) move_to_noc(step, change_.noc.value_or(other(old_noc)));
      if (is_transfer(step.kind)) {
        for (const StepKind kind : {StepKind::wait_reads, StepKind::wait_writes,
                                    StepKind::wait_departures, StepKind::wait_atomics}) {
          if (covers(kind, step)) awaited[{kind, old_noc}][index_of(step.noc)] = true;
        }
      } else if (is_barrier(step)) {
        std::array<bool, 2>& nocs = awaited[{step.kind, old_noc}];
        if (nocs[index_of(other(old_noc))]) step.noc = other(old_noc);
        if (nocs[0] && nocs[1]) {
          emit(step);
          step = {{.amount = step.amount, .kind = step.kind, .noc = old_noc}};
        }
        if (step.amount == 0) nocs = {};
      }
      emit(step);
    }
    end_pass();
  }

  // The barriers after the last read of a loop still wait for everything.
  void read_ahead() {
    bool reads_next = false;
    for (MarkedStep& step : std::views::reverse(steps_)) {
      if (step.kind == StepKind::read) reads_next = step.selected;
      if (!reads_next || step.kind != StepKind::wait_reads) continue;
      step.amount = std::max<std::int64_t>(step.amount, change_.reads_in_flight - 1);
    }
    enlarge_queues();
  }

  void remove_profiler() {
    const Constants& constants = device_.constants;
    const Cycle bare = whole_cycles(constants.issue_cycles);
    const Cycle saved = whole_cycles(constants.traced_issue_cycles) - bare;
    bool follows_selected = false;
    for (MarkedStep& step : steps_) {
      if (is_transfer(step.kind)) follows_selected = step.selected;
      if (is_barrier(step) && follows_selected) step.call_cycles = 0;
      if (!step.selected || step.call_cycles <= bare) continue;
      step.call_cycles = static_cast<std::int32_t>(std::max(bare, step.call_cycles - saved));
    }
  }

  const Change& change_;
  const Device& device_;
  Program& program_;
  Processor& processor_;
  std::vector<MarkedStep> steps_;
  std::vector<MarkedStep> emitted_;
  Cycle carried_cycles_ = 0;
  std::map<std::uint32_t, std::uint32_t> mirrored_;  // Each rectangle's twin on the other NoC.
};

}  // namespace

TileId target_on(Noc noc, TileId target, const Device& device) {
  const int channel = device.dram_channel_at(device.coord(target));
  if (channel < 0) return target;
  return device.tile_id(device.chip_index(target),
                        device.dram_channels[channel].bank_tiles[index_of(noc)]);
}

bool edit_transfers(const Change& change, const Device& device, Program& program) {
  bool matched = false;
  for (Processor& processor : program.processors) {
    matched |= Editor(change, device, program, processor).run();
  }
  return matched;
}

}  // namespace npe::detail
