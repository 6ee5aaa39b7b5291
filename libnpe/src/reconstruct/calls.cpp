#include "reconstruct/calls.hpp"

#include <algorithm>
#include <array>
#include <boost/container/flat_map.hpp>
#include <boost/container/small_vector.hpp>

#include "engine/ideal_network.hpp"

namespace npe::detail::reconstruct {
namespace {

Call describe_call(const TracedProgram& traced, std::size_t index, std::uint32_t step,
                   engine::Flows& flows) {
  const program::Processor& processor = traced.program.processors[index];
  const device::Constants& constants = traced.program.device().constants;
  const auto& transfer = std::get<program::Transfer>(processor.steps[step].effect);
  const engine::Flow& flow = flows[flows.first_of(transfer, processor.tile)];
  engine::Flight flight;
  flight.packets = engine::packets_of(transfer, constants);
  flight.posted = transfer.posted;
  flight.linked = transfer.linked;
  Call call;
  call.transfer = transfer;
  call.step = step;
  call.next_step = step + 1;
  call.entered = traced.recorded(index)[step].entered;
  for (; call.next_step + 1 < processor.steps.size(); ++call.next_step) {
    if (processor.steps[call.next_step].is<program::Transfer>()) break;
    call.is_interrupted |= processor.steps[call.next_step].is<program::ProfilerFlush>();
  }
  call.gap_cycles = traced.recorded(index)[call.next_step].entered - call.entered;
  call.alone_cycles = engine::idle_cycles(flow, flight, constants);
  call.stream_cycles = device::whole_cycles(engine::source_cycles(flow, flight.packets));
  call.flight_cycles = flow.delivery_latency_cycles();
  return call;
}

// Lower bounds for the transfers of a burst, which share the processor's ports and their targets.
class IdleBurst {
 public:
  Moments read(const Call& call, Cycle issued, const device::Device& device) {
    Cycle& source_done = sources_[call.transfer.target];
    source_done = std::max(issued + call.alone_cycles, source_done + call.stream_cycles);
    const Cycle port_cycles = device::whole_cycles(static_cast<double>(call.transfer.bytes) /
                                                   device.constants.flit_bytes);
    first_data_ = std::min(first_data_, issued + call.alone_cycles - call.stream_cycles);
    const Cycle port_done =
        first_data_ + (port_cycles_[device::index_of(call.transfer.noc)] += port_cycles);
    return {0, 0, std::max(source_done, port_done)};
  }

  Moments write(const Call& call, Cycle issued) {
    Moments& last = last_[device::index_of(call.transfer.noc)];
    const Cycle start = std::max(issued, last.departed);
    const bool has_tree = std::exchange(is_linked_, call.transfer.linked);
    last = {start + call.stream_cycles,
            (has_tree ? last.arrived : start + call.flight_cycles) + call.stream_cycles,
            has_tree ? last.completed : start + call.alone_cycles};
    return last;
  }

 private:
  // When the last read from each completes.
  boost::container::flat_map<program::Target, Cycle, std::less<>,
                             boost::container::small_vector<std::pair<program::Target, Cycle>, 16>>
      sources_;
  Cycle first_data_ = device::kMaxCycles;
  std::array<Cycle, 2> port_cycles_{};
  std::array<Moments, 2> last_{};
  bool is_linked_ = false;
};

// Takes `cycles` out of the computing after a step, as far on as that needs.
void catch_up(std::vector<program::Step>& steps, std::size_t& next, std::size_t stalled,
              Cycle cycles) {
  for (next = std::max(next, stalled + 1); next < steps.size(); ++next) {
    const Cycle taken = std::min(cycles, steps[next].compute_cycles);
    steps[next].compute_cycles -= taken;
    cycles -= taken;
    if (cycles == 0) return;
  }
}

}  // namespace

Calls list_calls(const TracedProgram& traced) {
  engine::Flows flows(traced.program);
  Calls calls;
  for (const program::Processor& processor : traced.program.processors) {
    std::vector<Call>& own = calls.emplace_back();
    own.reserve(std::ranges::count_if(processor.steps, &program::Step::is<program::Transfer>));
    for (std::uint32_t step = 0; step < processor.steps.size(); ++step) {
      if (processor.steps[step].is<program::Transfer>())
        own.push_back(describe_call(traced, calls.size() - 1, step, flows));
    }
  }
  return calls;
}

void time_on_idle_chip(const TracedProgram& traced, Calls& calls) {
  for (std::size_t index = 0; index < calls.size(); ++index) {
    IdleBurst burst;
    for (Call& call : calls[index]) {
      const Cycle issued = traced.recorded(index)[call.step].left;
      call.earliest = call.transfer.is_read() ? burst.read(call, issued, traced.program.device())
                                              : burst.write(call, issued);
      if (call.ends_burst) burst = {};
    }
  }
}

void time_by_simulation(program::Program program, const Evidence& evidence, Calls& calls,
                        const Control& control) {
  std::vector<std::size_t> next_computing(calls.size());
  engine::EngineOptions options{
      .keep_details = true,
      .count_traffic = false,
      .on_progress = engine::progress_of(evidence.measured_cycles, control)};
  if (evidence.has_inferred_waits) {
    options.on_stall = [&](program::StepRef at, Cycle cycles) {
      catch_up(program.processors[at.processor].steps, next_computing[at.processor], at.step,
               cycles);
    };
  }
  engine::Outcome outcome = engine::simulate(program, options);
  std::ranges::sort(outcome.transfers, {}, [](const engine::TransferRecord& record) {
    return std::tie(record.step, record.leg);
  });
  auto record = outcome.transfers.begin();
  for (std::size_t index = 0; index < calls.size(); ++index) {
    // The simulation may fall behind, so each burst is timed from its own first call.
    std::optional<Cycle> lateness;
    for (Call& call : calls[index]) {
      const program::StepRef step = record->step;
      const program::StepTimes times = outcome.processors[index].step_times[step.step];
      const Cycle late = lateness.value_or(times.entered - call.entered);
      lateness = call.ends_burst ? std::nullopt : std::optional(late);
      call.blocked_cycles =
          times.left - times.entered - program.processors[index].steps[step.step].call_cycles;
      call.likely = {record->data_end - record->flight_cycles - late, 0, record->completed - late};
      for (; record != outcome.transfers.end() && record->step == step; ++record)
        call.likely.arrived = std::max(call.likely.arrived, record->data_end - late);
    }
  }
}

}  // namespace npe::detail::reconstruct
