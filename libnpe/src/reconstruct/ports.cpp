#include "reconstruct/ports.hpp"

#include <algorithm>
#include <vector>

#include "support/thresholds.hpp"

namespace npe::detail::reconstruct {
namespace {

using BytesBySemaphore = std::map<std::uint32_t, std::int64_t>;

// For each semaphore that multicasts raise, the bytes that one of its signals stands for.
BytesBySemaphore delivery_sizes(const program::Program& program) {
  BytesBySemaphore sizes;
  for (const program::Processor& processor : program.processors) {
    std::int64_t bytes = 0;
    for (const program::Step& step : processor.steps) {
      const auto* transfer = step.as<program::Transfer>();
      if (transfer == nullptr || transfer->kind != TransferKind::multicast) continue;
      bytes += transfer->only_signals() ? 0 : transfer->bytes;
      if (transfer->signals() && bytes > 0) sizes[transfer->semaphore] = std::exchange(bytes, 0);
    }
  }
  return sizes;
}

class PortScanner {
 public:
  PortScanner(const TracedProgram& traced, std::uint32_t index, const BytesBySemaphore& deliveries)
      : processor_(traced.program.processors[index]),
        recorded_(traced.recorded(index)),
        estimates_(traced.notes[index].estimates),
        deliveries_(deliveries),
        longest_loop_cycles_(
            device::whole_cycles(traced.program.device().constants.traced_max_issue_cycles)),
        input_{index, {}, {}},
        output_{index, {}, {}} {}

  std::pair<DataPort, DataPort> scan() {
    const std::vector<program::Step>& steps = processor_.steps;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const program::Step& step = steps[i];
      if (step.compute_cycles > steps[gap_].compute_cycles) gap_ = i;
      if (const auto* transfer = step.as<program::Transfer>()) on_transfer(*transfer, i);
      if (const auto* barrier = step.as<program::Barrier>()) on_barrier(*barrier, i);
      if (const auto* wait = step.as<program::SemaphoreWait>()) on_wait(*wait, i);
      if (step.is<program::Transfer>() || step.is_wait() || step.is<program::SemaphoreSignal>())
        gap_ = i + 1;
    }
    close(writes_, 0, last_write_, output_);
    for (DataPort* port : {&input_, &output_}) set_gap_times(*port);
    return {std::move(input_), std::move(output_)};
  }

 private:
  // A transfer that no barrier has waited for yet.
  struct Open {
    std::size_t gap = 0;
    std::int64_t bytes = 0;
  };

  void on_transfer(const program::Transfer& transfer, std::size_t i) {
    const bool writes = transfer.kind == TransferKind::write && !transfer.only_signals();
    if (transfer.kind == TransferKind::send) input_.sends = output_.sends = true;
    if (!writes || processor_.steps[gap_].compute_cycles > threshold::kPromptCycles)
      close(writes_, 0, last_write_, output_);
    if (writes) {
      if (writes_.empty() && output_.blocks.empty())
        output_.first_waits_for_signal = has_other_wait_;
      writes_.push_back({gap_, transfer.bytes});
      last_write_ = i;
    } else if (transfer.is_read()) {
      reads_.push_back({gap_, transfer.bytes});
      may_share_ = false;
    } else if (transfer.kind == TransferKind::multicast) {
      on_multicast(transfer, i);
    } else if (transfer.atomic && !request_) {
      request_ = gap_;
    }
  }

  // A sender's own core gets the block once it has been shared.
  void on_multicast(const program::Transfer& transfer, std::size_t i) {
    if (!may_share_ && transfer.only_signals()) return;
    if (!may_share_) input_.blocks.push_back({.gap = gap_, .bytes = transfer.bytes});
    finish(input_.blocks.back(), i);
    may_share_ = !transfer.signals();
    has_other_wait_ = false;
    request_.reset();
  }

  void on_barrier(const program::Barrier& barrier, std::size_t i) {
    const auto* next = processor_.steps[i + 1].as<program::Barrier>();
    if (next && next->awaited == barrier.awaited && next->noc != barrier.noc) return;
    if (barrier.buffer() == program::CommandBuffer::writes)
      close(writes_, barrier.skips_latest, i, output_);
    if (barrier.awaited != program::Awaited::reads ||
        !close(reads_, barrier.skips_latest, i, input_))
      return;
    may_share_ = true;
    request_.reset();
  }

  void on_wait(const program::SemaphoreWait& wait, std::size_t i) {
    const auto size = deliveries_.find(wait.semaphore);
    if (size == deliveries_.end()) {
      has_other_wait_ = true;
      return;
    }
    DataBlock& block = input_.blocks.emplace_back(
        DataBlock{.gap = request_.value_or(gap_), .bytes = wait.count * size->second});
    finish(block, i);
    block.not_done_before = recorded_[i].left;
    input_.doubt = estimates_[i + 1].doubt;
    has_other_wait_ = false;
    may_share_ = false;
    request_.reset();
  }

  bool close(std::vector<Open>& open, std::int64_t left_open, std::size_t last_step,
             DataPort& port) {
    if (std::ssize(open) <= left_open) return false;
    DataBlock& block = port.blocks.emplace_back(DataBlock{.gap = open.front().gap});
    const auto rest = open.end() - left_open;
    for (auto one = open.begin(); one != rest; ++one) block.bytes += one->bytes;
    open.erase(open.begin(), rest);
    finish(block, last_step);
    if (port.blocks.size() == 1) port.doubt = estimates_[block.end].doubt;
    return true;
  }

  void finish(DataBlock& block, std::size_t last_step) const {
    const program::StepTimes times = recorded_[last_step];
    const program::Step& step = processor_.steps[last_step];
    block.end = last_step + 1;
    block.done = times.left + (step.is<program::SemaphoreWait>() ? step.exit_cycles() : 0);
    block.earliest_done = block.done - estimates_[block.end].queueing_cycles;
    block.not_done_before = times.entered;
  }

  // The loop's own cost is its shortest gap. If even that is long, the processor always waited, and
  // the end of its kernel is the only sample.
  void set_gap_times(DataPort& port) const {
    const std::vector<program::Step>& steps = processor_.steps;
    Cycle own_cycles = device::kMaxCycles;
    for (std::size_t i = 1; i < port.blocks.size(); ++i)
      own_cycles = std::min(own_cycles, steps[port.blocks[i].gap].compute_cycles);
    if (own_cycles > longest_loop_cycles_ && !port.blocks.empty())
      own_cycles = std::min(longest_loop_cycles_, steps[port.blocks.back().end].compute_cycles);
    for (DataBlock& block : port.blocks) {
      const Cycle computing = steps[block.gap].compute_cycles;
      block.began = recorded_[block.gap].entered;
      block.free = block.gap == 0 ? processor_.start : recorded_[block.gap - 1].left;
      block.asked = block.began - std::min(computing, own_cycles);
      block.spare_cycles = computing - std::min(computing, own_cycles);
    }
  }

  const program::Processor& processor_;
  const std::vector<program::StepTimes>& recorded_;
  const std::vector<Estimate>& estimates_;
  const BytesBySemaphore& deliveries_;
  Cycle longest_loop_cycles_;
  DataPort input_;
  DataPort output_;
  std::size_t gap_ = 0;  // The step with the longest computing since the last call or wait.
  std::vector<Open> reads_;
  std::vector<Open> writes_;
  std::size_t last_write_ = 0;
  std::optional<std::size_t> request_;  // The gap before the increment that asks for a block.
  bool has_other_wait_ = false;         // Since the last multicast.
  bool may_share_ = false;              // The next multicast carries the latest block.
};

}  // namespace

std::map<device::TileId, CorePorts> find_ports(const TracedProgram& traced) {
  const BytesBySemaphore deliveries = delivery_sizes(traced.program);
  std::map<device::TileId, CorePorts> cores;
  for (std::uint32_t i = 0; i < traced.program.processors.size(); ++i) {
    const program::Processor& processor = traced.program.processors[i];
    CorePorts& core = cores[processor.tile];
    core.start = std::min(core.start, processor.start);
    auto [input, output] = PortScanner(traced, i, deliveries).scan();
    if (input.blocks.empty() &&
        std::ranges::none_of(processor.steps, &program::Step::is<program::Transfer>))
      core.bystanders.push_back(i);
    if (!input.blocks.empty()) core.inputs.push_back(std::move(input));
    if (!output.blocks.empty()) core.outputs.push_back(std::move(output));
  }
  return cores;
}

}  // namespace npe::detail::reconstruct
