#include "findings/excerpt.hpp"

#include <cmath>
#include <unordered_map>

#include "program/step_cursor.hpp"
#include "support/thresholds.hpp"
#include "whatif/reordering.hpp"

namespace npe::detail::findings {
namespace {

// How many steps a program has of each kind, and transfers of each type, NoC, target and size.
struct Mix {
  std::unordered_map<std::uint64_t, double> counts;
  double transfers = 0;
  double all_steps = 0;
  std::vector<std::size_t> steps;  // By processor.

  explicit Mix(const program::Program& program) {
    for (const program::Processor& processor : program.processors) {
      program::StepCursor cursor(program, processor);
      while (cursor.next()) {
        ++all_steps;
        if (const auto* transfer = cursor.step().as<program::Transfer>()) {
          add(*transfer);
        } else {
          ++counts[~cursor.step().effect.index()];
        }
      }
      steps.push_back(cursor.index() + 1);
    }
  }

  void add(const program::Transfer& transfer) {
    const auto target =
        std::visit([](auto id) { return static_cast<std::uint64_t>(id); }, transfer.target);
    const auto type = (static_cast<std::uint64_t>(transfer.kind) * device::kMostNocs) +
                      device::index_of(transfer.noc);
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

void end_after(std::size_t count, program::Processor& processor) {
  processor.steps.resize(count);
  for (program::Step& step : std::views::reverse(processor.steps)) {
    auto* transfer = step.as<program::Transfer>();
    if (transfer == nullptr || transfer->kind != TransferKind::multicast) continue;
    transfer->linked = false;  // It would keep its path for ever.
    break;
  }
  processor.steps.emplace_back();
}

program::Program first_part(const program::Program& whole, const std::vector<std::size_t>& steps,
                            double share) {
  program::Program part{whole, {}};
  for (const program::Processor& processor : whole.processors) {
    const auto all = static_cast<double>(steps[part.processors.size()]);
    const auto wanted = static_cast<std::size_t>(std::ceil(share * all));
    program::Processor& own = part.processors.emplace_back(
        program::Processor{processor.tile, processor.name, processor.start, {}});
    for (program::StepCursor cursor(whole, processor); own.steps.size() < wanted && cursor.next();)
      own.steps.push_back(cursor.step());
    end_after(own.steps.size(), own);
  }
  // A processor ends before its first wait for a step that another no longer has.
  const engine::Outcome probe = engine::simulate(
      part,
      {.model = Model::none, .keep_details = true, .count_traffic = false, .may_stop_short = true});
  for (std::size_t i = 0; i < part.processors.size(); ++i)
    end_after(probe.processors[i].step_times.size() - 1, part.processors[i]);
  // A reserve that has lost its push would pass for a wait until the queue has drained.
  for (auto drains = whatif::find_drains(part); !drains.empty();
       drains = whatif::find_drains(part)) {
    for (const auto& [queue, at] : drains) part.processors[at.processor].steps[at.step].effect = {};
  }
  return part;
}

// The same pace may have another cause later on, which a change would not touch.
bool works_alike(const engine::Outcome& part, double share, const engine::Outcome& whole) {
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

std::optional<Excerpt> excerpt_of(const run::Run& whole, const Control& control) {
  // Such a wait, at the op's end, limits what a change may do to all the rounds before it.
  if (!whatif::find_drains(whole.program).empty()) return std::nullopt;
  const Mix all(whole.program);
  const auto movers = static_cast<double>(std::ranges::count_if(
      whole.outcome.processors,
      [](const engine::ProcessorOutcome& one) { return one.last_completion > 0; }));
  const double least =
      std::max(threshold::kLeastExcerptTransfers, movers * threshold::kLeastExcerptTransfersEach);
  const double least_share =
      std::max(threshold::kLeastExcerptShare, least / std::max(1.0, all.transfers));
  for (int times = 1; times * least_share <= threshold::kLargestExcerptShare; times *= 2) {
    Excerpt excerpt{first_part(whole.program, all.steps, times * least_share), whole.evidence};
    std::erase_if(excerpt.evidence.doubts, [&](const auto& doubt) {
      return doubt.first.step + 1 >= excerpt.program.processors[doubt.first.processor].steps.size();
    });
    const Mix own(excerpt.program);
    if (own.transfers == 0 || all.lacking_in(own) > threshold::kExcerptTolerance) continue;
    excerpt.share = own.transfers / all.transfers;
    const engine::Outcome outcome = engine::simulate(
        excerpt.program,
        {.model = whole.outcome.model,
         .count_traffic = false,
         .on_progress = engine::progress_of(whole.evidence.measured_cycles, control)});
    excerpt.miss = std::abs((static_cast<double>(outcome.end) / excerpt.share /
                             static_cast<double>(whole.outcome.end)) -
                            1);
    if (excerpt.miss <= threshold::kExcerptTolerance &&
        works_alike(outcome, excerpt.share, whole.outcome))
      return excerpt;
  }
  return std::nullopt;
}

}  // namespace npe::detail::findings
