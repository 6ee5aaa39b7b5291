#include <fmt/format.h>

#include <algorithm>

#include "program/assembler.hpp"

namespace npe {

using detail::program::Awaited;
using detail::program::QueueCall;
using detail::program::Transfer;

Kernel& Kernel::read(const Place& from, std::int64_t bytes, const TransferOptions& options) {
  Transfer transfer = assembler_->transfer(index_, TransferKind::read, bytes, options);
  assembler_->aim(index_, from, transfer);
  assembler_->add_transfer(index_, transfer, options);
  return *this;
}

Kernel& Kernel::write(const Place& to, std::int64_t bytes, const TransferOptions& options) {
  Transfer transfer = assembler_->transfer(index_, TransferKind::write, bytes, options);
  assembler_->aim(index_, to, transfer);
  assembler_->add_transfer(index_, transfer, options);
  return *this;
}

Kernel& Kernel::multicast(Core first, Core last, std::int64_t bytes,
                          const TransferOptions& options) {
  Transfer transfer = assembler_->transfer(index_, TransferKind::multicast, bytes, options);
  transfer.target =
      assembler_->targets_.rectangle(assembler_->program_.processors[index_].tile, transfer.noc,
                                     assembler_->physical(first, transfer.noc),
                                     assembler_->physical(last, transfer.noc), options.loopback);
  assembler_->add_transfer(index_, transfer, options);
  return *this;
}

Kernel& Kernel::send(int chip, const Place& to, std::int64_t bytes,
                     const TransferOptions& options) {
  assembler_->transfer(index_, TransferKind::send, bytes, options);  // Checks them.
  if (chip < 0 || options.link < 0 || chip == assembler_->kernels_[index_].chip) {
    assembler_->fail(index_, "a send goes to another chip, on a link numbered from 0");
  }
  const Coord target = assembler_->physical(to, detail::program::kRouterNoc);
  assembler_->send_data(
      *this, {0, detail::device::ChipReach{chip, options.link}, std::nullopt, {{target}}}, bytes,
      options);
  return *this;
}

Kernel& Kernel::read_barrier() {
  assembler_->add_barrier(index_, Awaited::reads);
  return *this;
}

Kernel& Kernel::write_barrier() {
  assembler_->add_barrier(index_, Awaited::writes);
  return *this;
}

Kernel& Kernel::flush() {
  assembler_->add_barrier(index_, Awaited::departures);
  return *this;
}

Kernel& Kernel::signal(const std::string& semaphore, Core core, const TransferOptions& options) {
  TransferOptions increment = options;
  increment.signal = semaphore;
  Transfer transfer =
      assembler_->transfer(index_, TransferKind::write, sizeof(std::uint32_t), increment);
  assembler_->aim(index_, core, transfer);
  transfer.atomic = true;
  assembler_->add_transfer(index_, transfer, options);
  return *this;
}

Kernel& Kernel::wait(const std::string& semaphore, std::int64_t count) {
  if (count < 1) assembler_->fail(index_, "a wait is for a count of at least 1");
  assembler_->add(index_, detail::program::SemaphoreWait{count, assembler_->semaphore(semaphore),
                                                         assembler_->costs_.semaphore_exit});
  return *this;
}

Kernel& Kernel::reserve(const std::string& queue, std::int64_t slots) {
  assembler_->add_queue_step(index_, queue, slots, QueueCall::reserve);
  return *this;
}

Kernel& Kernel::push(const std::string& queue, std::int64_t slots) {
  assembler_->add_queue_step(index_, queue, slots, QueueCall::push);
  return *this;
}

Kernel& Kernel::wait_front(const std::string& queue, std::int64_t slots) {
  assembler_->add_queue_step(index_, queue, slots, QueueCall::wait_front);
  return *this;
}

Kernel& Kernel::pop(const std::string& queue, std::int64_t slots) {
  assembler_->add_queue_step(index_, queue, slots, QueueCall::pop);
  return *this;
}

Kernel& Kernel::compute(Cycle cycles) {
  Cycle& pending = assembler_->kernels_[index_].compute_cycles;
  if (cycles < 0 || cycles > detail::device::kMaxCycles - pending) {
    assembler_->fail(index_,
                     fmt::format("computing takes 0 to {} cycles", detail::device::kMaxCycles));
  }
  pending += cycles;
  return *this;
}

Kernel& Kernel::loop(std::int64_t times, const std::function<void()>& body) {
  assembler_->check_rounds(index_, times);
  assembler_->add_loop(index_, times, body);
  return *this;
}

Kernel& Kernel::repeat(std::int64_t times, const std::function<void(std::int64_t)>& body) {
  assembler_->check_rounds(index_, times);
  for (std::int64_t round = 0; round < times; ++round) body(round);
  return *this;
}

Kernel& Kernel::zone(const std::string& name, const std::function<void()>& body) {
  const std::uint32_t id = assembler_->zone(name);
  assembler_->add(index_, detail::program::ZoneBegin{id});
  body();
  assembler_->add(index_, detail::program::ZoneEnd{id});
  return *this;
}

}  // namespace npe
