#include <fmt/format.h>

#include <algorithm>

#include "program/draft.hpp"

namespace npe {

using detail::Step;
using detail::StepKind;

Kernel& Kernel::read(const Place& from, std::int64_t bytes, const TransferOptions& options) {
  Step step = draft_->transfer(index_, StepKind::read, bytes, options);
  step.target = draft_->tile(index_, from, step.noc);
  draft_->add(index_, step);
  return *this;
}

Kernel& Kernel::write(const Place& to, std::int64_t bytes, const TransferOptions& options) {
  Step step = draft_->transfer(index_, StepKind::write, bytes, options);
  step.target = draft_->tile(index_, to, step.noc);
  draft_->add(index_, step);
  return *this;
}

Kernel& Kernel::multicast(Core first, Core last, std::int64_t bytes,
                          const TransferOptions& options) {
  Step step = draft_->transfer(index_, StepKind::multicast, bytes, options);
  step.target = draft_->targets_.rectangle(draft_->program_.processors[index_].tile, step.noc,
                                           draft_->physical(first, step.noc),
                                           draft_->physical(last, step.noc), options.loopback);
  draft_->add(index_, step);
  return *this;
}

Kernel& Kernel::send(int chip, const Place& to, std::int64_t bytes,
                     const TransferOptions& options) {
  Step step = draft_->transfer(index_, StepKind::send, bytes, options);
  if (chip < 0 || options.link < 0 || chip == draft_->kernels_[index_].chip) {
    draft_->fail(index_, "a send goes to another chip, on a link numbered from 0");
  }
  const Coord target = draft_->physical(to, detail::kRouterNoc);
  step.target = draft_->route(index_, step.noc,
                              {0, detail::ChipReach{chip, options.link}, std::nullopt, {{target}}});
  // The kernel cuts the data into fabric packets, and the last one carries the signal.
  const auto packet_bytes =
      static_cast<std::int64_t>(draft_->system_.device.constants.fabric_packet_bytes);
  if (bytes / packet_bytes > detail::kMaxSteps) {
    draft_->fail(index_,
                 fmt::format("the send's packets are more than {} steps", detail::kMaxSteps));
  }
  const std::uint32_t semaphore = step.semaphore;
  for (std::int64_t left = bytes; left > 0; left -= packet_bytes) {
    step.amount = std::min(left, packet_bytes);
    step.semaphore = left <= packet_bytes ? semaphore : detail::kNone;
    draft_->add(index_, step);
  }
  return *this;
}

Kernel& Kernel::read_barrier() {
  draft_->add_barrier(index_, StepKind::wait_reads);
  return *this;
}

Kernel& Kernel::write_barrier() {
  draft_->add_barrier(index_, StepKind::wait_writes);
  return *this;
}

Kernel& Kernel::flush() {
  draft_->add_barrier(index_, StepKind::wait_departures);
  return *this;
}

Kernel& Kernel::signal(const std::string& semaphore, Core core, const TransferOptions& options) {
  TransferOptions increment = options;
  increment.signal = semaphore;
  Step step = draft_->transfer(index_, StepKind::write, sizeof(std::uint32_t), increment);
  step.target = draft_->tile(index_, core, step.noc);
  step.atomic = true;
  draft_->add(index_, step);
  return *this;
}

Kernel& Kernel::wait(const std::string& semaphore, std::int64_t count) {
  if (count < 1) draft_->fail(index_, "a wait is for a count of at least 1");
  draft_->add(index_, {.amount = count,
                       .semaphore = draft_->semaphore(fmt::format("semaphore '{}'", semaphore)),
                       .kind = StepKind::wait_semaphore});
  const detail::Constants& constants = draft_->system_.device.constants;
  return compute(detail::whole_cycles(draft_->profiled_ ? constants.semaphore_wake_cycles
                                                        : constants.barrier_exit_cycles));
}

Kernel& Kernel::reserve(const std::string& queue, std::int64_t slots) {
  draft_->add_queue_step(index_, queue, slots, &detail::Draft::Queue::free,
                         StepKind::wait_semaphore);
  return *this;
}

Kernel& Kernel::push(const std::string& queue, std::int64_t slots) {
  draft_->add_queue_step(index_, queue, slots, &detail::Draft::Queue::filled, StepKind::signal);
  return *this;
}

Kernel& Kernel::wait_front(const std::string& queue, std::int64_t slots) {
  draft_->add_queue_step(index_, queue, slots, &detail::Draft::Queue::filled,
                         StepKind::wait_semaphore);
  return *this;
}

Kernel& Kernel::pop(const std::string& queue, std::int64_t slots) {
  draft_->add_queue_step(index_, queue, slots, &detail::Draft::Queue::free, StepKind::signal);
  return *this;
}

Kernel& Kernel::compute(Cycle cycles) {
  Cycle& pending = draft_->kernels_[index_].compute_cycles;
  if (cycles < 0 || cycles > detail::kMaxCycles - pending) {
    draft_->fail(index_, fmt::format("computing takes 0 to {} cycles", detail::kMaxCycles));
  }
  pending += cycles;
  return *this;
}

Kernel& Kernel::repeat(std::int64_t times, const std::function<void(std::int64_t)>& body) {
  if (times < 0 || times > detail::kMaxSteps) {
    draft_->fail(index_, fmt::format("a repeat runs 0 to {} times", detail::kMaxSteps));
  }
  for (std::int64_t round = 0; round < times; ++round) body(round);
  return *this;
}

Kernel& Kernel::zone(const std::string& name, const std::function<void()>& body) {
  const std::uint32_t id = draft_->zone(name);
  draft_->add(index_, {.target = id, .kind = StepKind::zone_begin});
  body();
  draft_->add(index_, {.target = id, .kind = StepKind::zone_end});
  return *this;
}

}  // namespace npe
