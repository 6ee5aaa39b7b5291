#include "reconstruct/handshakes.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <string_view>
#include <tuple>

#include "reconstruct/sites.hpp"
#include "support/median.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::reconstruct {
namespace {

// A burst of multicasts to one rectangle, of which the last says that the data is there.
struct Delivery {
  std::uint32_t sender = 0;
  const Call* first = nullptr;
  const Call* last = nullptr;
  std::size_t first_step = 0;  // As the steps stand now.
  std::size_t last_step = 0;
};

// A delivery, and the step of a receiver in whose gap it comes.
struct Receipt {
  const Delivery* delivery = nullptr;
  std::size_t step = 0;
};

std::vector<Delivery> deliveries_of(const program::Program& program, std::uint32_t sender,
                                    const std::vector<Call>& calls) {
  const std::vector<program::Step>& steps = program.processors[sender].steps;
  std::vector<Delivery> deliveries;
  auto call = calls.begin();
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (!steps[i].is<program::Transfer>()) continue;
    const Call& own = *call++;
    if (own.transfer.kind != TransferKind::multicast) continue;
    const Call* before = deliveries.empty() ? nullptr : deliveries.back().last;
    if (before != &own - 1 || before->ends_burst || before->transfer.target != own.transfer.target)
      deliveries.push_back({sender, &own, &own, i, i});
    deliveries.back().last = &own;
    deliveries.back().last_step = i;
  }
  return deliveries;
}

// A receiver does nothing from before the multicast until its data has arrived.
std::optional<std::size_t> gap_for(const Delivery& delivery,
                                   const std::vector<program::StepTimes>& recorded, bool is_timed) {
  const Cycle sent = delivery.first->entered;
  const Cycle signalled = delivery.last->entered;
  const auto next = std::ranges::upper_bound(recorded, sent, {}, &program::StepTimes::entered);
  if (next == recorded.end() || next->entered <= signalled) return std::nullopt;
  const Cycle least_cycles =
      share_of(delivery.last->earliest.arrived - sent, threshold::kNearestReceiverShare);
  if (is_timed && next->entered - sent < least_cycles) return std::nullopt;
  return next - recorded.begin();
}

// By receiving processor, in the order in which they were sent.
std::map<std::uint32_t, std::vector<Receipt>> find_receipts(
    const TracedProgram& traced, const std::vector<std::vector<Delivery>>& by_sender) {
  const program::Program& program = traced.program;
  std::map<std::pair<device::TileId, std::string_view>, std::uint32_t> processor_on;
  for (std::uint32_t i = 0; i < program.processors.size(); ++i)
    processor_on[{program.processors[i].tile, program.processors[i].name}] = i;
  std::map<std::uint32_t, std::vector<Receipt>> receipts;
  for (const std::vector<Delivery>& deliveries : by_sender) {
    std::map<std::uint32_t, std::vector<Receipt>> found;
    std::map<std::uint32_t, bool> misses_any;
    for (const Delivery& delivery : deliveries) {
      for (const device::TileId tile : program.rectangle(delivery.last->transfer).receivers) {
        // The two ends of a handshake run on the same kind of processor.
        const auto twin = processor_on.find({tile, program.processors[delivery.sender].name});
        if (twin == processor_on.end() || twin->second == delivery.sender) continue;
        const auto step = gap_for(delivery, traced.recorded(twin->second),
                                  traced.evidence.measured_cycles.has_value());
        misses_any[twin->second] |= !step;
        found[twin->second].push_back({&delivery, step.value_or(0)});
      }
    }
    for (const auto& [receiver, own] : found) {
      if (!misses_any[receiver]) std::ranges::copy(own, std::back_inserter(receipts[receiver]));
    }
  }
  for (auto& [receiver, own] : receipts)
    std::ranges::stable_sort(own, {}, [](Receipt one) { return one.delivery->first->entered; });
  return receipts;
}

// A receiver can ask for more only when the last block has arrived.
bool waits_for_room(const std::vector<Delivery>& deliveries) {
  for (std::size_t i = 1; i < deliveries.size(); ++i) {
    if (deliveries[i].first->entered < deliveries[i - 1].last->earliest.arrived) return false;
  }
  return true;
}

// The last wait of a gap is followed by a record, so its end can be estimated as a barrier's is.
class LastWaits {
 public:
  void add(const TracedProgram& traced, std::uint32_t receiver, std::size_t next_step,
           const Call& signal) {
    const program::Processor& processor = traced.program.processors[receiver];
    const auto later = std::ranges::find_if(processor.steps | std::views::drop(next_step),
                                            &program::Step::is<program::Transfer>);
    const Key key{processor.name, later == processor.steps.end()
                                      ? std::nullopt
                                      : std::optional(later->as<program::Transfer>()->buffer())};
    const Visit visit{
        traced.recorded(receiver)[next_step].entered - signal.entered,
        share_of(signal.earliest.arrived - signal.entered, threshold::kNearestReceiverShare),
        signal.likely.arrived - signal.entered, rounds_[{receiver, key}]++};
    sites_[key].push_back(visit);
    waits_[{receiver, next_step}] = {key, visit, signal.entered};
  }

  // When the wait before that step ended, and the doubt about the time after it.
  std::pair<Cycle, Doubt> end_of(std::uint32_t receiver, std::size_t next_step) {
    const auto& [key, visit, start] = waits_.at({receiver, next_step});
    const SiteSplit& split = splits_.try_emplace(key, sites_[key]).first->second;
    return {start + std::min(split.waiting_cycles(visit), visit.gap_cycles - 1), split.doubt()};
  }

  // A kernel that ends after its last wait shows how long waking takes.
  Cycle wake_cycles(const device::Constants& constants) const {
    std::vector<Cycle> rests;
    for (const auto& [key, site] : sites_) {
      for (const Visit& visit : site) {
        if (!key.second) rests.push_back(visit.gap_cycles - visit.likely_cycles);
      }
    }
    const Cycle least = program::CallCosts(constants, false).semaphore_exit;
    const Cycle most = program::CallCosts(constants, true).semaphore_exit;
    return std::max(least, std::min(most, rests.empty() ? 0 : median(rests)));
  }

 private:
  using Key = std::pair<std::string_view, std::optional<program::CommandBuffer>>;
  std::map<Key, std::vector<Visit>> sites_;
  std::map<Key, SiteSplit> splits_;
  std::map<std::pair<std::uint32_t, Key>, int> rounds_;
  std::map<std::pair<std::uint32_t, std::size_t>, std::tuple<Key, Visit, Cycle>> waits_;
};

class HandshakeWriter {
 public:
  HandshakeWriter(TracedProgram& traced, const Calls& calls)
      : traced_(traced), program_(traced.program), insertions_(insertions_for(traced)) {
    for (std::uint32_t sender = 0; sender < calls.size(); ++sender) {
      deliveries_.push_back(deliveries_of(program_, sender, calls[sender]));
      asks_for_room_.push_back(!traced.evidence.measured_cycles ||
                               waits_for_room(deliveries_.back()));
    }
  }

  void run() {
    const auto receipts = find_receipts(traced_, deliveries_);
    for (const auto& [receiver, own] : receipts) {
      for (std::size_t i = 0; i < own.size(); ++i) {
        if (ends_gap(own, i))
          last_waits_.add(traced_, receiver, own[i].step, *own[i].delivery->last);
      }
    }
    wake_cycles_ = static_cast<std::int32_t>(last_waits_.wake_cycles(program_.device().constants));
    for (const auto& [receiver, own] : receipts) {
      for (std::size_t i = 0; i < own.size(); ++i) receive(receiver, own, i);
    }
    std::ranges::for_each(deliveries_, [&](const auto& own) { send(own); });
    std::ranges::for_each(insertions_, &Insertions::apply);
  }

 private:
  static bool ends_gap(const std::vector<Receipt>& receipts, std::size_t i) {
    return i + 1 == receipts.size() || receipts[i + 1].step != receipts[i].step;
  }

  // Senders' own semaphores have their indices.
  std::uint32_t room_semaphore(std::uint32_t sender) const { return deliveries_.size() + sender; }

  void receive(std::uint32_t receiver, const std::vector<Receipt>& receipts, std::size_t i) {
    const auto [delivery, step] = receipts[i];
    const Cycle sent = delivery->first->entered;
    if (asks_for_room_[delivery->sender]) {
      const program::Transfer increment{.bytes = program::kSignalBytes,
                                        .target = program_.processors[delivery->sender].tile,
                                        .semaphore = room_semaphore(delivery->sender),
                                        .kind = TransferKind::write,
                                        .noc = delivery->last->transfer.noc,
                                        .atomic = true,
                                        .inferred = true};
      insertions_[receiver].add(
          step, {0, increment, false, program::CallCosts(program_.device().constants, false).issue},
          {sent - 1, sent - 1});
    }
    ++receivers_[delivery];
    Cycle arrived = delivery->last->likely.arrived;
    program::Processor& processor = program_.processors[receiver];
    if (ends_gap(receipts, i)) {
      std::tie(arrived, traced_.notes[receiver].estimates[step].doubt) =
          last_waits_.end_of(receiver, step);
      Cycle& computing = processor.steps[step].compute_cycles;
      computing = std::clamp<Cycle>(
          traced_.recorded(receiver)[step].entered - arrived - wake_cycles_, 0, computing);
    } else {
      arrived = std::min(arrived, receipts[i + 1].delivery->first->entered - 2);
    }
    insertions_[receiver].add(step, {0, program::SemaphoreWait{1, delivery->sender, wake_cycles_}},
                              {sent, std::max(arrived, delivery->last->entered)});
  }

  // What the gap before a multicast takes beyond the least is the wait for the receivers.
  void send(const std::vector<Delivery>& deliveries) {
    Cycle own_cycles = threshold::kPromptCycles;
    for (const Delivery& delivery : deliveries) {
      const program::Step& first = program_.processors[delivery.sender].steps[delivery.first_step];
      own_cycles = std::min(own_cycles, first.compute_cycles);
    }
    for (const Delivery& delivery : deliveries) {
      const std::int64_t receivers = receivers_[&delivery];
      if (receivers == 0) continue;
      std::vector<program::Step>& steps = program_.processors[delivery.sender].steps;
      steps[delivery.last_step].as<program::Transfer>()->semaphore = delivery.sender;
      if (!asks_for_room_[delivery.sender]) continue;
      insertions_[delivery.sender].turn_into_waits(
          delivery.first_step, steps[delivery.first_step].compute_cycles - own_cycles,
          {program::SemaphoreWait{receivers, room_semaphore(delivery.sender)}});
    }
  }

  TracedProgram& traced_;
  program::Program& program_;
  std::vector<Insertions> insertions_;
  std::vector<std::vector<Delivery>> deliveries_;  // By sender.
  std::vector<bool> asks_for_room_;
  std::map<const Delivery*, std::int64_t> receivers_;
  LastWaits last_waits_;
  std::int32_t wake_cycles_ = 0;
};

}  // namespace

void add_handshakes(TracedProgram& traced, const Calls& calls) {
  HandshakeWriter(traced, calls).run();
}

void time_multicast_waits(TracedProgram& traced, const Calls& calls) {
  program::Program& program = traced.program;
  std::map<std::pair<device::TileId, std::uint32_t>, std::vector<const Call*>> signals;
  for (const Call& call : calls | std::views::join) {
    if (call.transfer.kind != TransferKind::multicast || !call.transfer.signals()) continue;
    for (const device::TileId tile : program.rectangle(call.transfer).receivers)
      signals[{tile, call.transfer.semaphore}].push_back(&call);
  }
  LastWaits last_waits;
  std::vector<program::StepRef> timed;
  for (std::uint32_t index = 0; index < program.processors.size(); ++index) {
    const program::Processor& processor = program.processors[index];
    std::map<std::uint32_t, std::size_t> taken;
    for (std::uint32_t i = 0; i < processor.steps.size(); ++i) {
      const auto* wait = processor.steps[i].as<program::SemaphoreWait>();
      const auto sent = wait ? signals.find({processor.tile, wait->semaphore}) : signals.end();
      if (sent == signals.end()) continue;
      const std::size_t count = taken[wait->semaphore] += wait->count;
      if (count > sent->second.size()) continue;
      const Call& signal = *sent->second[count - 1];
      if (signal.entered >= traced.recorded(index)[i + 1].entered) continue;
      last_waits.add(traced, index, i + 1, signal);
      timed.push_back({index, i});
    }
  }
  for (const auto [index, step] : timed) {
    program::StepTimes& times = traced.recorded(index)[step];
    const auto [end, doubt] = last_waits.end_of(index, step + 1);
    times.left = std::max(times.entered, std::min(times.left - 1, end));
    traced.notes[index].estimates[step + 1].doubt = doubt;
  }
}

}  // namespace npe::detail::reconstruct
