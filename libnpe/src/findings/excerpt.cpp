#include "findings/excerpt.hpp"

#include <cmath>
#include <unordered_map>

#include "program/step_cursor.hpp"
#include "support/thresholds.hpp"
#include "whatif/reordering.hpp"

namespace npe::detail {
namespace {

// How many steps a program has of each kind, and transfers of each type, NoC, target and size.
struct Mix {
  std::unordered_map<std::uint64_t, double> counts;
  double transfers = 0;
  double all_steps = 0;
  std::vector<std::size_t> steps;  // By processor.

  explicit Mix(const Program& program) {
    for (const Processor& processor : program.processors) {
      StepCursor cursor(program, processor);
      while (cursor.next()) {
        ++all_steps;
        if (const auto* transfer = cursor.step().as<Transfer>()) {
          add(*transfer);
        } else {
          ++counts[~cursor.step().effect.index()];
        }
      }
      steps.push_back(cursor.index() + 1);
    }
  }

  void add(const Transfer& transfer) {
    const auto target =
        std::visit([](auto id) { return static_cast<std::uint64_t>(id); }, transfer.target);
    const auto type =
        (static_cast<std::uint64_t>(transfer.kind) * kMostNocs) + index_of(transfer.noc);
    ++counts[(static_cast<std::uint64_t>(transfer.bytes) << 28U) ^ (target << 4U) ^ type];
    ++transfers;
  }

  // The share of its steps that `part` has too few of.
  double lacking_in(const Mix& part) const {
    double lacking = 0;
    for (const auto& [key, count] : counts) {
      const auto found = part.counts.find(key);
      const double share = found == part.counts.end() ? 0 : found->second / part.all_steps;
      lacking += std::max(0.0, (count / all_steps) - share);
    }
    return lacking;
  }
};

void end_after(std::size_t count, Processor& processor) {
  processor.steps.resize(count);
  for (Step& step : std::views::reverse(processor.steps)) {
    auto* transfer = step.as<Transfer>();
    if (transfer == nullptr || transfer->kind != TransferKind::multicast) continue;
    transfer->linked = false;  // It would keep its path for ever.
    break;
  }
  processor.steps.emplace_back();
}

Program first_part(const Program& whole, const std::vector<std::size_t>& steps, double share) {
  Program part{whole, {}};
  for (const Processor& processor : whole.processors) {
    const auto all = static_cast<double>(steps[part.processors.size()]);
    const auto wanted = static_cast<std::size_t>(std::ceil(share * all));
    Processor& own = part.processors.emplace_back(Processor{
        processor.tile, processor.name, processor.start, {}, {}, false, processor.is_inferred});
    for (StepCursor cursor(whole, processor); own.steps.size() < wanted && cursor.next();)
      own.steps.push_back(cursor.step());
    end_after(own.steps.size(), own);
  }
  // A processor ends before its first wait for a step that another no longer has.
  const Outcome probe = simulate(
      part,
      {.model = Model::none, .keep_details = true, .count_traffic = false, .may_stop_short = true});
  for (std::size_t i = 0; i < part.processors.size(); ++i)
    end_after(probe.processors[i].step_times.size() - 1, part.processors[i]);
  // A reserve that has lost its push would pass for a wait until the queue has drained.
  for (auto drains = find_drains(part); !drains.empty(); drains = find_drains(part)) {
    for (const auto& [queue, at] : drains) part.processors[at.processor].steps[at.step].effect = {};
  }
  std::erase_if(part.doubts, [&](const auto& doubt) {
    return doubt.first.step + 1 >= part.processors[doubt.first.processor].steps.size();
  });
  return part;
}

// The same pace may have another cause later on, which a change would not touch.
bool works_alike(const Outcome& part, double share, const Outcome& whole) {
  const double tolerance = threshold::kExcerptWorkTolerance * static_cast<double>(whole.end);
  for (std::size_t i = 0; i < whole.processors.size(); ++i) {
    for (const auto kind : {&TimeSplit::computing_cycles, &TimeSplit::issuing_cycles}) {
      const double scaled = static_cast<double>(part.processors[i].time.*kind) / share;
      if (std::abs(scaled - static_cast<double>(whole.processors[i].time.*kind)) > tolerance)
        return false;
    }
  }
  return true;
}

}  // namespace

std::optional<Excerpt> excerpt_of(const Run& whole, const Control& control) {
  // Such a wait, at the op's end, limits what a change may do to all the rounds before it.
  if (!find_drains(whole.program).empty()) return std::nullopt;
  const Mix all(whole.program);
  const auto movers = static_cast<double>(
      std::ranges::count_if(whole.outcome.processors,
                            [](const ProcessorOutcome& one) { return one.last_completion > 0; }));
  const double least =
      std::max(threshold::kLeastExcerptTransfers, movers * threshold::kLeastExcerptTransfersEach);
  const double least_share =
      std::max(threshold::kLeastExcerptShare, least / std::max(1.0, all.transfers));
  for (int times = 1; times * least_share <= threshold::kLargestExcerptShare; times *= 2) {
    Excerpt excerpt{first_part(whole.program, all.steps, times * least_share)};
    const Mix own(excerpt.program);
    if (own.transfers == 0 || all.lacking_in(own) > threshold::kExcerptTolerance) continue;
    excerpt.share = own.transfers / all.transfers;
    const Outcome outcome =
        simulate(excerpt.program, {.model = whole.outcome.model,
                                   .count_traffic = false,
                                   .on_progress = progress_of(whole.program, control)});
    excerpt.miss = std::abs((static_cast<double>(outcome.end) / excerpt.share /
                             static_cast<double>(whole.outcome.end)) -
                            1);
    if (excerpt.miss <= threshold::kExcerptTolerance &&
        works_alike(outcome, excerpt.share, whole.outcome))
      return excerpt;
  }
  return std::nullopt;
}

}  // namespace npe::detail
