#include "reconstruct/pipelines.hpp"

#include <algorithm>
#include <numeric>

#include "reconstruct/followers.hpp"
#include "reconstruct/pipeline_fit.hpp"
#include "support/median.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::reconstruct {

using program::QueueCall;

namespace {

bool has_port_on(const std::vector<DataPort>& ports, std::uint32_t processor) {
  return std::ranges::count(ports, processor, &DataPort::processor) > 0;
}

// Leaves the ports that can belong to one pipeline.
void drop_unrelated_ports(CorePorts& core) {
  const auto all_within = [](const std::vector<DataPort>& some,
                             const std::vector<DataPort>& others) {
    return std::ranges::all_of(
        some, [&](const DataPort& one) { return has_port_on(others, one.processor); });
  };
  // Processors that each write what they read themselves need no queue.
  if (all_within(core.inputs, core.outputs) && all_within(core.outputs, core.inputs) &&
      std::ranges::all_of(core.inputs, [&](const DataPort& input) {
        return std::ranges::any_of(core.outputs, [&](const DataPort& output) {
          return output.blocks.size() >= input.blocks.size();
        });
      })) {
    core.inputs.clear();
    core.outputs.clear();
  }
  // Beside a reader, a sender reads only to connect to its routers.
  if (!std::ranges::all_of(core.inputs, &DataPort::sends))
    std::erase_if(core.inputs, [](const DataPort& input) { return input.sends; });
  // What is written before an input has anything is not made from it.
  std::erase_if(core.inputs, [&](const DataPort& input) {
    return std::ranges::any_of(core.outputs, [&](const DataPort& output) {
      return output.blocks.front().began <= input.blocks.front().not_done_before;
    });
  });
}

// A writer with no input shows an engine only by keeping to the pace of its first block.
bool is_worth_adding(const CorePorts& core, const PipelineFit& fit) {
  if (!core.inputs.empty()) return true;
  return std::ssize(fit.compute_cycles) >= threshold::kEarlyRounds &&
         std::ranges::min(fit.compute_cycles) > threshold::kPromptCycles &&
         fit.unexplained_cycles <= threshold::kPromptCycles;
}

// Splitting a site's gaps takes their least for its computing. If most were waits for the queue,
// that least is no computing in the others either. Returns how far it reaches, or 0.
Cycle mistaken_site_cycles(const DataPort& port, const PortFit& fit) {
  Cycle least_cycles = device::kMaxCycles;
  std::size_t waits = 0;
  for (std::size_t i = 1; i < port.blocks.size(); ++i) {
    least_cycles = std::min(least_cycles, port.blocks[i].spare_cycles);
    waits += fit.waited_cycles[i] > 0 ? 1 : 0;
  }
  return 2 * waits > port.blocks.size() ? least_cycles + threshold::kJitterCycles : 0;
}

class PipelineWriter {
 public:
  PipelineWriter(TracedProgram& traced, const CorePorts& core, const PipelineFit& fit)
      : traced_(traced), core_(core), fit_(fit), first_queue_(traced.program.queues.size()) {}

  // At one step, the hand-over of a block must come before the wait for the next.
  void join_ports() {
    std::vector<program::Queue>& queues = traced_.program.queues;
    for (const PortFit& port : fit_.inputs) queues.push_back({"input", port.depth});
    for (const PortFit& port : fit_.outputs) {
      if (!fit_.is_direct) queues.push_back({"output", port.depth});
    }
    for (const auto add : {&PipelineWriter::add_hand_overs, &PipelineWriter::add_waits}) {
      for (std::size_t i = 0; i < core_.inputs.size(); ++i)
        (this->*add)(core_.inputs[i], fit_.inputs[i], input_queue(i), true);
      for (std::size_t i = 0; i < core_.outputs.size(); ++i)
        (this->*add)(core_.outputs[i], fit_.outputs[i], output_queue(i), false);
    }
    for (auto& [processor, steps] : insertions_) steps.apply();
  }

  void add_engine(device::TileId tile, const trace::ComputeSpan* span) {
    program::Processor engine{tile, "TRISC", span ? span->start : core_.start, {}};
    traced_.evidence.processors.push_back(
        {span ? std::optional(span->end) : std::nullopt, true, {}});
    StepNotes& notes = traced_.notes.emplace_back();
    const auto call_all = [&](bool inputs, QueueCall call) {
      for (std::size_t i = 0; i < (inputs ? core_.inputs : core_.outputs).size(); ++i)
        engine.steps.push_back(
            {0, program::QueueStep{1, inputs ? input_queue(i) : output_queue(i), call}});
    };
    // The engine's time is measured from when its data seems to have come.
    Doubt doubt{threshold::kJitterCycles / 2, threshold::kJitterCycles / 2};
    for (const DataPort& port : core_.inputs) {
      doubt = {std::max(doubt.less_cycles, port.doubt.less_cycles),
               std::max(doubt.more_cycles, port.doubt.more_cycles)};
    }
    doubt.less_cycles +=
        (fit_.work_cycles - fit_.least_work_cycles) / std::ssize(fit_.compute_cycles);
    if (span && span->busy_cycles) doubt = {};
    const Cycle rounds = std::ssize(fit_.compute_cycles);
    doubt.less_cycles += fit_.epilogue_cycles / rounds;
    engine.steps.reserve((rounds * ((2 * (core_.inputs.size() + core_.outputs.size())) + 1)) + 1);
    notes.estimates.reserve(engine.steps.capacity());
    for (const Cycle cycles : fit_.compute_cycles) {
      call_all(true, QueueCall::wait_front);
      call_all(false, QueueCall::reserve);
      engine.steps.push_back({cycles, program::OnlyCompute{}});
      notes.estimates.resize(engine.steps.size());
      notes.estimates.back().doubt = doubt;
      call_all(true, QueueCall::pop);
      call_all(false, QueueCall::push);
    }
    notes.estimates.back().doubt.less_cycles -= fit_.epilogue_cycles;
    engine.steps.emplace_back();
    notes.has_no_recorded_end.resize(engine.steps.size());
    traced_.program.processors.push_back(std::move(engine));
  }

 private:
  std::uint32_t input_queue(std::size_t port) const { return first_queue_ + port; }
  std::uint32_t output_queue(std::size_t port) const {
    return fit_.is_direct ? first_queue_ : first_queue_ + core_.inputs.size() + port;
  }
  Insertions& steps_of(const DataPort& port) {
    return insertions_.try_emplace(port.processor, traced_, port.processor).first->second;
  }

  void add_hand_overs(const DataPort& port, const PortFit& fit, std::uint32_t queue,
                      bool is_input) {
    std::int64_t handed = 0;
    for (std::size_t i = 0; i < port.blocks.size(); ++i) {
      if (i + 1 < port.blocks.size() && fit.through[i + 1] == fit.through[i]) continue;
      const std::int64_t slots = fit.through[i] - std::exchange(handed, fit.through[i]);
      steps_of(port).add(
          port.blocks[i].end,
          program::QueueStep{slots, queue, is_input ? QueueCall::push : QueueCall::pop});
    }
  }

  // A gap that the wait does not explain stays as computing, and the wait only keeps the order.
  void add_waits(const DataPort& port, const PortFit& fit, std::uint32_t queue, bool is_input) {
    const Cycle site_cycles = mistaken_site_cycles(port, fit);
    std::int64_t taken = 0;
    for (std::size_t i = 0; i < port.blocks.size(); ++i) {
      const DataBlock& block = port.blocks[i];
      const program::QueueStep wait{fit.through[i] - std::exchange(taken, fit.through[i]), queue,
                                    is_input ? QueueCall::reserve : QueueCall::wait_front};
      if (wait.slots == 0) continue;
      if (fit.waited_cycles[i] < block.spare_cycles && block.spare_cycles > site_cycles) {
        steps_of(port).add_after_computing(block.gap, wait);
        continue;
      }
      steps_of(port).turn_into_waits(block.gap, block.spare_cycles, {wait});
      if (block.spare_cycles > threshold::kPromptCycles)
        traced_.notes[port.processor].estimates[block.gap].doubt = {0,
                                                                    threshold::kJitterCycles / 2};
    }
  }

  TracedProgram& traced_;
  const CorePorts& core_;
  const PipelineFit& fit_;
  std::uint32_t first_queue_;
  std::map<std::uint32_t, Insertions> insertions_;
};

struct FittedCore {
  device::TileId tile = 0;
  const CorePorts* core = nullptr;
  const trace::ComputeSpan* span = nullptr;
  PipelineFit fit;
};

// Cores that move the same blocks run the same kernel. One that seems to work longer than most has
// probably had one input's time misjudged, unless the usual work leaves much of it unexplained.
void share_work_between_like_cores(std::vector<FittedCore>& cores) {
  std::map<std::vector<std::size_t>, std::vector<FittedCore*>> alike;
  for (FittedCore& one : cores) {
    std::vector<std::size_t> counts;
    for (const auto* ports : {&one.core->inputs, &one.core->outputs}) {
      for (const DataPort& port : *ports) counts.push_back(port.blocks.size());
    }
    if (!one.core->outputs.empty()) alike[counts].push_back(&one);
  }
  for (const auto& [counts, group] : alike) {
    std::vector<Cycle> works;
    for (const FittedCore* one : group) works.push_back(one->fit.work_cycles);
    const Cycle usual_cycles = median(works);
    for (FittedCore* one : group) {
      if (one->fit.work_cycles <= share_of(usual_cycles, 1 + threshold::kModelError)) continue;
      std::optional<PipelineFit> rival = fit_pipeline(*one->core, one->span, usual_cycles);
      const Cycle saved_cycles = one->fit.work_cycles - usual_cycles;
      if (rival && rival->unexplained_cycles - one->fit.unexplained_cycles <=
                       share_of(saved_cycles, threshold::kWaitLagShare))
        one->fit = std::move(*rival);
    }
  }
}

// A processor that moves nothing may still wait for the data, as a writer to its own L1 does.
void add_bystander_waits(TracedProgram& traced, const CorePorts& core) {
  if (core.bystanders.empty()) return;
  for (const DataPort& input : core.inputs) {
    std::vector<Cycle> times;
    times.reserve(input.blocks.size());
    for (const DataBlock& block : input.blocks) times.push_back(block.done);
    Insertions pushes(traced, input.processor);
    for (const std::uint32_t bystander : core.bystanders) {
      const auto queue = static_cast<std::uint32_t>(traced.program.queues.size());
      const auto wait_for = [&](std::int64_t count) {
        return program::QueueStep{count, queue, QueueCall::wait_front};
      };
      if (!add_waits_for(traced, bystander, times, wait_for)) continue;
      traced.program.queues.push_back({"input"});
      for (const DataBlock& block : input.blocks)
        pushes.add(block.end, program::QueueStep{1, queue, QueueCall::push});
    }
    pushes.apply();
  }
}

}  // namespace

void add_pipelines(TracedProgram& traced) {
  std::map<device::TileId, CorePorts> cores = find_ports(traced);
  const std::size_t queues_before = traced.program.queues.size();
  for (const auto& [tile, core] : cores) add_bystander_waits(traced, core);
  if (traced.program.queues.size() > queues_before)
    cores = find_ports(traced);  // Steps have moved.
  for (const auto& [tile, span] : traced.compute_spans) cores.try_emplace(tile);
  std::vector<FittedCore> fitted;
  for (auto& [tile, core] : cores) {
    drop_unrelated_ports(core);
    const auto known = traced.compute_spans.find(tile);
    const trace::ComputeSpan* span = known == traced.compute_spans.end() ? nullptr : &known->second;
    if (core.inputs.empty() && core.outputs.empty() && span == nullptr) continue;
    std::optional<PipelineFit> fit = fit_pipeline(core, span);
    if (fit) join_inputs_if_better(core, span, *fit);
    const bool only_reads = core.outputs.empty() && !core.inputs.empty();
    traced.evidence.has_unseen_consumer |= only_reads && !fit;
    if (fit && (span || is_worth_adding(core, *fit)))
      fitted.push_back({tile, &core, span, std::move(*fit)});
  }
  share_work_between_like_cores(fitted);
  for (const auto& [tile, core, span, fit] : fitted) {
    PipelineWriter writer(traced, *core, fit);
    writer.join_ports();
    if (!fit.is_direct) writer.add_engine(tile, span);
  }
}

}  // namespace npe::detail::reconstruct
