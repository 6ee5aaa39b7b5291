#include "whatif/reordering.hpp"

#include <algorithm>
#include <deque>
#include <numeric>
#include <tuple>

namespace npe::detail::whatif {

using program::Transfer;

namespace {

const Transfer* selected_transfer(const EditedStep& step) {
  return step.selected ? step.as<Transfer>() : nullptr;
}

// What a read fetches may be there only after another processor says so. But a wait in front
// of a multicast is for room at the receivers.
bool stops_reads(const EditedSteps& steps, std::size_t i) {
  if (!steps[i].is<program::SemaphoreWait>())
    return steps[i].is_call(program::QueueCall::wait_front);
  const auto next = std::find_if(steps.begin() + i, steps.end(), [](const program::Step& step) {
    return step.is<Transfer>() || step.is<program::QueueStep>();
  });
  const Transfer* transfer = next == steps.end() ? nullptr : next->as<Transfer>();
  return transfer == nullptr || transfer->kind != TransferKind::multicast ||
         transfer->only_signals();
}

// Transfers that can become one.
struct Group {
  std::vector<std::size_t> members;
  // Larger DRAM pages still go round the banks, so the k-th merged one takes the k-th old one's.
  std::deque<program::Target> targets;
};

// A merged read stands where the first was, and any other transfer where the last was.
void join(Group& group, EditedSteps& steps, std::vector<std::size_t>& places) {
  if (group.members.empty()) return;
  const bool reads = steps[group.members.front()].as<Transfer>()->is_read();
  const std::size_t place = reads ? group.members.front() : group.members.back();
  EditedStep& merged = steps[place];
  merged.as<Transfer>()->target = group.targets.front();
  group.targets.pop_front();
  for (const std::size_t member : std::exchange(group.members, {})) {
    if (member == place) continue;
    merged.as<Transfer>()->bytes += steps[member].as<Transfer>()->bytes;
    merged.barrier = std::min(merged.barrier, steps[member].barrier);
    merged.flush = std::min(merged.flush, steps[member].flush);
    steps[member].remove_effect();
    places[member] = place;
  }
}

}  // namespace

std::multimap<std::uint32_t, program::StepRef> find_drains(const program::Program& program) {
  std::multimap<std::uint32_t, program::StepRef> drains;
  for (std::uint32_t i = 0; i < program.processors.size(); ++i) {
    std::map<std::uint32_t, program::StepRef> unused;
    const std::vector<program::Step>& steps = program.processors[i].steps;
    for (std::uint32_t j = 0; j < steps.size(); ++j) {
      const program::Step& step = steps[j];
      if (step.is_call(program::QueueCall::reserve))
        unused.emplace(step.as<program::QueueStep>()->queue, program::StepRef{i, j});
      if (step.is_call(program::QueueCall::push))
        unused.erase(step.as<program::QueueStep>()->queue);
      if (step.is<Transfer>() && step.as<Transfer>()->is_read()) unused.clear();
    }
    drains.merge(unused);
  }
  return drains;
}

// Another processor may take any of these as the news that the writes before it are under way.
bool Reorderer::stops_writes(const program::Step& step) const {
  if (const auto* transfer = step.as<Transfer>()) return transfer->signals();
  if (step.is_call(program::QueueCall::pop))
    return drained_queues_.contains(step.as<program::QueueStep>()->queue);
  return step.is<program::SemaphoreSignal>() || step.is<program::SemaphoreWait>() ||
         step.is_call(program::QueueCall::push);
}

Reorderer::Places Reorderer::same_places() const {
  Places places(steps_.size());
  std::iota(places.begin(), places.end(), 0);
  return places;
}

void Reorderer::merge(int factor) {
  const device::Device& device = program_.device();
  Places places = same_places();
  std::map<std::tuple<TransferKind, Noc, bool, program::Target>, Group> groups;
  const auto close_groups = [&](bool of_reads) {
    for (auto& [key, group] : groups) {
      if ((std::get<0>(key) == TransferKind::read) != of_reads) continue;
      join(group, steps_, places);
      group.targets.clear();
    }
  };
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    if (stops_reads(steps_, i)) close_groups(true);
    if (stops_writes(steps_[i])) close_groups(false);
    const Transfer* transfer = selected_transfer(steps_[i]);
    if (transfer == nullptr || transfer->signals()) continue;
    Group& group = groups[{transfer->kind, transfer->noc, transfer->posted,
                           program::is_at_dram(*transfer, device) ? program::Target(program::kNone)
                                                                  : transfer->target}];
    group.members.push_back(i);
    group.targets.push_back(transfer->target);
    if (std::ssize(group.members) == factor) join(group, steps_, places);
  }
  close_groups(true);
  close_groups(false);
  move_steps(std::move(places));
}

// A read moves in front of the barrier for the oldest read that may be under way along with it.
void Reorderer::read_ahead(int reads_in_flight) {
  Places places = same_places();
  std::map<std::uint32_t, std::size_t> barrier_places;
  std::vector<std::size_t> reads;  // Since the last step that stops them.
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    if (stops_reads(steps_, i)) reads.clear();
    if (steps_[i].is<program::Barrier>()) barrier_places[steps_[i].barrier] = i;
    const Transfer* transfer = selected_transfer(steps_[i]);
    if (transfer == nullptr || !transfer->is_read()) continue;
    if (!reads.empty()) {
      const auto oldest = std::max<std::ptrdiff_t>(0, std::ssize(reads) - (reads_in_flight - 1));
      const auto barrier = barrier_places.find(steps_[reads[oldest]].barrier);
      if (barrier != barrier_places.end()) places[i] = barrier->second;
    }
    reads.push_back(i);
  }
  move_steps(std::move(places));
}

void Reorderer::move_steps(Places places) {
  std::size_t earliest = steps_.size();
  for (std::size_t i = steps_.size(); i-- > 0;) {
    earliest = std::min(earliest, places[i]);
    if (steps_[i].is_call(program::QueueCall::reserve)) places[i] = earliest;
  }
  std::size_t latest = 0;
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    latest = std::max(latest, places[i]);
    const auto* barrier = steps_[i].as<program::Barrier>();
    const bool awaits_writes =
        barrier != nullptr && barrier->buffer() == program::CommandBuffer::writes;
    if (awaits_writes || steps_[i].is_call(program::QueueCall::pop)) places[i] = latest;
  }
  grow_queues(places);
  has_moved_any_ |= places != same_places();

  // Sorted by place, then by whether it comes from later, is at home, or comes from earlier.
  std::vector<std::pair<std::pair<std::size_t, int>, EditedStep>> placed;
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    if (places[i] != i) {
      placed.emplace_back(std::pair(places[i], places[i] < i ? -1 : 1), steps_[i])
          .second.compute_cycles = 0;
      steps_[i].remove_effect();
    }
    placed.emplace_back(std::pair(i, 0), steps_[i]);
  }
  std::ranges::stable_sort(placed, {}, [](const auto& entry) { return entry.first; });
  steps_.clear();
  for (const auto& [place, step] : placed) steps_.push_back(step);
}

void Reorderer::grow_queues(const Places& places) {
  // By queue and direction: how the slots in transit change from place to place.
  std::map<std::pair<std::uint32_t, bool>, std::map<std::size_t, std::int64_t>> transit;
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    const auto* call = steps_[i].as<program::QueueStep>();
    if (call == nullptr || places[i] == i) continue;
    auto& changes = transit[{call->queue, places[i] < i}];
    changes[std::min(i, places[i])] += call->slots;
    changes[std::max(i, places[i]) + 1] -= call->slots;
    std::int64_t& batch_slots = program_.queues[call->queue].batch_slots;
    batch_slots = std::max(batch_slots, call->slots);
  }
  for (const auto& [key, changes] : transit) {
    std::int64_t slots = 0;
    std::int64_t most_slots = 0;
    for (const auto& [place, change] : changes) most_slots = std::max(most_slots, slots += change);
    program::Queue& queue = program_.queues[key.first];
    (key.second ? queue.early_slots : queue.late_slots) += most_slots;
  }
}

}  // namespace npe::detail::whatif
