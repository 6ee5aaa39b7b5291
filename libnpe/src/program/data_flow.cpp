#include "program/data_flow.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <map>

#include "device/routing.hpp"
#include "program/step_cursor.hpp"

namespace npe::detail::program {
namespace {

// The latest read, by the processor that issued it.
using HeldData = std::map<std::size_t, std::int64_t>;

void take_in(HeldData& held, const HeldData& more) {
  for (const auto& [reader, read] : more) held[reader] = std::max(held[reader], read);
}

struct Follower {
  StepCursor cursor;
  std::int64_t next_transfer = 0;
  std::array<std::vector<std::int64_t>, 2> reads;  // By NoC.
  HeldData held;
  bool has_step = cursor.next();
};

// Runs the program without time: only a wait for data holds a processor up.
class DataFlow {
 public:
  explicit DataFlow(const Program& program) : queues_(program.queues.size()) {
    std::int64_t transfers = 0;
    for (const Processor& processor : program.processors) {
      followers_.push_back({StepCursor(program, processor), transfers, {}, {}});
      for_each_transfer(program, processor, [&](const Transfer& /*one*/) { ++transfers; });
    }
  }

  std::vector<CarriedRead> find() {
    for (bool moved = true; std::exchange(moved, false);) {
      for (std::size_t i = 0; i < followers_.size(); ++i) {
        for (Follower& one = followers_[i]; one.has_step && take_step(i); moved = true) {
          one.has_step = one.cursor.next();
        }
      }
    }
    std::ranges::stable_sort(carried_, {}, &CarriedRead::write);
    return std::move(carried_);
  }

 private:
  struct Pushes {
    std::int64_t slots = 0;
    std::deque<std::pair<std::int64_t, HeldData>> batches;
  };

  bool take_step(std::size_t index) {
    Follower& self = followers_[index];
    const Step& step = self.cursor.step();
    if (const auto* transfer = step.as<Transfer>()) {
      if (transfer->inferred) return true;
      const std::int64_t id = self.next_transfer++;
      if (transfer->is_read()) self.reads[device::index_of(transfer->noc)].push_back(id);
      if (transfer->is_read() || transfer->only_signals()) return true;
      for (const auto& [reader, read] : self.held) carried_.push_back({id, read});
    } else if (const auto* barrier = step.as<Barrier>()) {
      const auto& reads = self.reads[device::index_of(barrier->noc)];
      const std::int64_t awaited = std::ssize(reads) - barrier->skips_latest;
      if (barrier->awaited == Awaited::reads && awaited > 0)
        take_in(self.held, {{index, reads[awaited - 1]}});
    } else if (const auto* call = step.as<QueueStep>()) {
      return use_queue(*call, self.held);
    }
    return true;
  }

  bool use_queue(const QueueStep& step, HeldData& held) {
    Pushes& queue = queues_[step.queue];
    if (step.call == QueueCall::push) {
      queue.slots += step.slots;
      queue.batches.emplace_back(step.slots, held);
    }
    if (step.call != QueueCall::wait_front) return true;
    if (queue.slots < step.slots) return false;
    queue.slots -= step.slots;
    for (std::int64_t wanted = step.slots; wanted > 0;) {
      auto& [slots, data] = queue.batches.front();
      take_in(held, data);
      const std::int64_t taken = std::min(wanted, slots);
      wanted -= taken;
      slots -= taken;
      if (slots == 0) queue.batches.pop_front();
    }
    return true;
  }

  std::vector<Follower> followers_;
  std::vector<Pushes> queues_;
  std::vector<CarriedRead> carried_;
};

}  // namespace

std::vector<CarriedRead> find_carried_reads(const Program& program) {
  return DataFlow(program).find();
}

}  // namespace npe::detail::program
