#include "writers/op_pipeline.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>

#include "findings/critical_path.hpp"
#include "npe/error.hpp"
#include "writers/activity.hpp"
#include "writers/text_sink.hpp"

// A row's stretches follow one another without gaps, from its `start`. Each is one of:
//   [cycles, 0, label]                                      a call
//   [cycles, 1, label, processor, label of its call, when]  a wait, and what ended it, if known
//   [cycles, 2]                                             computing
//   [cycles, 3, issuing cycles, waiting cycles, count]      several that are too short to draw
// A stretch that reaches into the view is given whole, so its length is always the true one.
namespace npe::detail::writers {
namespace {

constexpr std::size_t kProcessorsOfInterest = 12;
constexpr int kMixed = 3;

struct Stretch {
  std::uint32_t step = 0;
  Activity activity = Activity::compute;
  Cycle start = 0;
  Cycle end = 0;
};

// Where the critical path runs along a processor. It may leave it in between, within one column.
struct PathPiece {
  Cycle start = 0;
  Cycle end = 0;
  std::array<Cycle, static_cast<std::size_t>(findings::Cause::compute) + 1> cycles_by_cause{};

  std::ptrdiff_t main_cause() const {
    return std::ranges::max_element(cycles_by_cause) - cycles_by_cause.begin();
  }
};

Cycle last_cycle(const run::Run& run) {
  Cycle end = run.outcome.end;
  for (const reconstruct::ProcessorEvidence& processor : run.evidence.processors) {
    if (!processor.recorded.empty()) end = std::max(end, processor.recorded.back().left);
  }
  return std::max<Cycle>(end, 1);
}

std::string transfer_text(const run::Run& run, const program::Transfer& transfer) {
  const int noc = static_cast<int>(device::index_of(transfer.noc));
  if (transfer.kind == TransferKind::send)
    return fmt::format("send of {} bytes to another chip", transfer.bytes);
  const std::string load =
      transfer.only_signals() ? "a signal" : fmt::format("{} bytes", transfer.bytes);
  if (!transfer.is_unicast()) return fmt::format("multicast of {} on NoC{}", load, noc);
  const Coord peer = run.device().coord(transfer.tile());
  return fmt::format("{} of {} {} {}({},{}) on NoC{}", transfer.is_read() ? "read" : "write", load,
                     transfer.is_read() ? "from" : "to",
                     program::is_at_dram(transfer, run.device()) ? "DRAM " : "", peer.x, peer.y,
                     noc);
}

std::string semaphore_text(const program::Program& program, std::uint32_t id) {
  const auto& names = program.semaphore_names;
  return id < names.size() && !names[id].empty() ? "semaphore " + names[id] : "a semaphore";
}

std::string call_text(const run::Run& run, const program::Step& step) {
  if (const auto* transfer = step.as<program::Transfer>()) return transfer_text(run, *transfer);
  if (const auto* signal = step.as<program::SemaphoreSignal>())
    return "signal to " + semaphore_text(run.program, signal->semaphore);
  if (const auto* queue = step.as<program::QueueStep>()) {
    return (queue->call == program::QueueCall::push ? "push to queue " : "pop from queue ") +
           run.program.queues[queue->queue].name;
  }
  return step.is<program::ProfilerFlush>() ? "flush of the profiler's buffer" : "call";
}

std::string wait_text(const program::Program& program, const program::Step& step) {
  constexpr std::array kBarriers{"a read barrier", "a write barrier", "an atomic barrier",
                                 "writes to leave"};
  if (const auto* barrier = step.as<program::Barrier>())
    return kBarriers[static_cast<std::size_t>(barrier->awaited)];
  if (const auto* wait = step.as<program::SemaphoreWait>())
    return semaphore_text(program, wait->semaphore);
  if (const auto* queue = step.as<program::QueueStep>()) {
    return (queue->call == program::QueueCall::reserve ? "room in queue " : "data in queue ") +
           program.queues[queue->queue].name;
  }
  return "a free command buffer";
}

class PipelineWriter {
 public:
  PipelineWriter(const run::Run& run, const PipelineView& view)
      : run_(run), view_(view), column_cycles_(((view.last - view.first) / view.columns) + 1) {
    for (const std::uint32_t processor : view.processors) path_[processor];
    findings::for_each_charge(run, [this](const findings::Charge& charge) { add_to_path(charge); });
  }

  std::string json() {
    std::vector<std::string> rows;
    for (const std::uint32_t index : view_.processors) {
      const reconstruct::ProcessorEvidence& evidence = run_.evidence.of(index);
      const Cycle start = run_.program.processors[index].start;
      const std::string measured =
          evidence.recorded.empty()
              ? "null"
              : side_json(index, start + evidence.later_start_cycles, evidence.recorded);
      const std::string predicted =
          side_json(index, start, run_.outcome.processors[index].step_times);
      rows.push_back(fmt::format(R"({{"processor":{},"measured":{},"predicted":{},{},"path":{}}})",
                                 index, measured, predicted, zone_members(index),
                                 path_json(index)));
    }
    return fmt::format(R"({{"first":{},"last":{},"labels":[{}],"rows":[{}]}})", view_.first,
                       view_.last, fmt::join(labels_, ","), fmt::join(rows, ","));
  }

 private:
  bool is_in_view(Cycle start, Cycle end) const { return end > view_.first && start < view_.last; }

  std::size_t label(const std::string& text) {
    const auto [entry, is_new] = label_of_text_.try_emplace(text, labels_.size());
    if (is_new) labels_.push_back(json_string(text));
    return entry->second;
  }

  std::vector<Stretch> stretches_in_view(std::uint32_t index, Cycle first,
                                         const std::vector<program::StepTimes>& times) const {
    std::vector<Stretch> all;
    for_each_activity(
        run_.program.processors[index], first, times,
        [&](std::uint32_t step, Activity activity, Cycle start, Cycle end) {
          if (!all.empty() && activity == Activity::compute && all.back().activity == activity) {
            all.back().end = end;
          } else {
            all.push_back({step, activity, start, end});
          }
        });
    std::erase_if(all, [this](const Stretch& one) { return !is_in_view(one.start, one.end); });
    return all;
  }

  std::string side_json(std::uint32_t index, Cycle start,
                        const std::vector<program::StepTimes>& times) {
    const std::vector<Stretch> all = stretches_in_view(index, start, times);
    const Cycle shortest = std::ssize(all) > 2 * view_.columns ? column_cycles_ : 0;
    const auto is_short = [&](const Stretch& one) { return one.end - one.start < shortest; };
    std::vector<std::string> items;
    for (auto first = all.begin(); first != all.end();) {
      auto after = std::next(first);
      while (after != all.end() && is_short(*first) && is_short(*after) &&
             after->start - first->start < shortest) {
        ++after;
      }
      items.push_back(after - first == 1 ? stretch_json(index, *first)
                                         : mixture_json({first, after}));
      first = after;
    }
    return fmt::format(R"({{"start":{},"stretches":[{}]}})", all.empty() ? 0 : all.front().start,
                       fmt::join(items, ","));
  }

  static std::string mixture_json(std::span<const Stretch> parts) {
    std::array<Cycle, 3> cycles{};
    for (const Stretch& part : parts)
      cycles[static_cast<std::size_t>(part.activity)] += part.end - part.start;
    return fmt::format("[{},{},{},{},{}]", parts.back().end - parts.front().start, kMixed,
                       cycles[0], cycles[1], parts.size());
  }

  std::string stretch_json(std::uint32_t index, const Stretch& stretch) {
    const program::Step& step = run_.program.processors[index].steps[stretch.step];
    std::string json =
        fmt::format("[{},{}", stretch.end - stretch.start, static_cast<int>(stretch.activity));
    if (stretch.activity == Activity::issue)
      json += fmt::format(",{}", label(call_text(run_, step)));
    if (stretch.activity == Activity::wait) {
      json += fmt::format(",{}", label(wait_text(run_.program, step)));
      json += release_items({index, stretch.step});
    }
    return json + "]";
  }

  std::string release_items(program::StepRef wait) {
    const auto stalls = std::ranges::equal_range(run_.outcome.processors[wait.processor].stalls,
                                                 wait.step, {}, &engine::Stall::step);
    if (stalls.empty()) return "";
    const auto [processor, step] = stalls.back().by.step;
    return fmt::format(",{},{},{}", processor,
                       label(call_text(run_, run_.program.processors[processor].steps[step])),
                       run_.outcome.processors[processor].step_times[step].entered);
  }

  // The simulated zones, as [start, end, depth, label]. Of too many, the longest are kept.
  std::string zone_members(std::uint32_t index) {
    struct Visit {
      Cycle start;
      Cycle end;
      std::size_t depth;
      std::uint32_t zone;
    };
    const std::vector<program::Step>& steps = run_.program.processors[index].steps;
    const std::vector<program::StepTimes>& times = run_.outcome.processors[index].step_times;
    std::vector<Visit> visits;
    std::vector<Cycle> open;
    for (std::size_t i = 0; i < times.size(); ++i) {
      if (steps[i].is<program::ZoneBegin>()) open.push_back(times[i].entered);
      const auto* end = steps[i].as<program::ZoneEnd>();
      if (end == nullptr || open.empty()) continue;
      if (is_in_view(open.back(), times[i].entered))
        visits.push_back({open.back(), times[i].entered, open.size() - 1, end->zone});
      open.pop_back();
    }
    const std::size_t count = visits.size();
    std::ranges::stable_sort(visits, {}, [](const Visit& one) { return one.start - one.end; });
    visits.resize(std::min(count, static_cast<std::size_t>(view_.columns)));
    std::vector<std::string> items;
    items.reserve(visits.size());
    for (const Visit& visit : visits) {
      items.push_back(fmt::format("[{},{},{},{}]", visit.start, visit.end, visit.depth,
                                  label(run_.program.zones[visit.zone].name)));
    }
    return fmt::format(R"("zones":[{}],"zones_left_out":{})", fmt::join(items, ","),
                       count - visits.size());
  }

  void add_to_path(const findings::Charge& charge) {
    const Cycle end = charge.start + charge.cycles;
    const auto found = path_.find(charge.processor);
    if (found == path_.end() || !is_in_view(charge.start, end)) return;
    std::vector<PathPiece>& pieces = found->second;
    if (pieces.empty() || end - pieces.back().start > column_cycles_)
      pieces.push_back({charge.start});
    pieces.back().end = end;
    pieces.back().cycles_by_cause[static_cast<std::size_t>(charge.culprit.cause)] += charge.cycles;
  }

  // Each piece is [start, end, cycles on the path, their main cause].
  std::string path_json(std::uint32_t index) const {
    std::vector<std::string> items;
    for (const PathPiece& piece : path_.at(index)) {
      const auto& cycles = piece.cycles_by_cause;
      items.push_back(fmt::format("[{},{},{},{}]", piece.start, piece.end,
                                  std::reduce(cycles.begin(), cycles.end()), piece.main_cause()));
    }
    return fmt::format("[{}]", fmt::join(items, ","));
  }

  const run::Run& run_;
  const PipelineView& view_;
  Cycle column_cycles_;
  std::map<std::uint32_t, std::vector<PathPiece>> path_;  // By processor.
  std::map<std::string, std::size_t> label_of_text_;
  std::vector<std::string> labels_;
};

}  // namespace

std::vector<std::uint32_t> processors_of_interest(const run::Run& run) {
  const std::vector<program::Processor>& processors = run.program.processors;
  std::vector<Cycle> path_cycles(processors.size());
  findings::for_each_charge(
      run, [&](const findings::Charge& charge) { path_cycles[charge.processor] += charge.cycles; });
  const auto ranked_by = [&](const auto& figure_of) {
    std::vector<std::uint32_t> indices(processors.size());
    std::iota(indices.begin(), indices.end(), 0);
    std::erase_if(indices, [&](std::uint32_t index) {
      const Cycle end = std::max(run.outcome.processors[index].end,
                                 run.evidence.of(index).measured_end.value_or(0));
      return figure_of(index) < 0 || end == processors[index].start;
    });
    std::ranges::stable_sort(indices, std::greater(), figure_of);
    return indices;
  };
  const std::array rankings{
      ranked_by([&](std::uint32_t i) { return path_cycles[i] - 1; }),
      ranked_by([&](std::uint32_t i) { return run.evidence.of(i).measured_end.value_or(-1); }),
      ranked_by([&](std::uint32_t i) { return run.outcome.processors[i].end; })};
  std::set<std::uint32_t> chosen;
  for (std::size_t rank = 0; rank < processors.size(); ++rank) {
    for (const auto& ranking : rankings) {
      if (rank < ranking.size() && chosen.size() < kProcessorsOfInterest)
        chosen.insert(ranking[rank]);
    }
  }
  return {chosen.begin(), chosen.end()};
}

std::string pipeline_json(const run::Run& run, PipelineView view) {
  if (view.last == 0) view.last = last_cycle(run);
  if (view.first < 0 || view.last <= view.first || view.columns < 1)
    throw InputError(fmt::format("cycles {} to {} are no span of time", view.first, view.last));
  for (const std::uint32_t index : view.processors) {
    if (index >= run.program.processors.size())
      throw InputError(fmt::format("the op has no processor {}", index));
  }
  return PipelineWriter(run, view).json();
}

}  // namespace npe::detail::writers
