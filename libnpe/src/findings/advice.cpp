#include "findings/advice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "npe/error.hpp"
#include "program/step_cursor.hpp"
#include "support/fields.hpp"
#include "support/parallel.hpp"
#include "support/thresholds.hpp"
#include "whatif/change.hpp"

namespace npe::detail {
namespace {

struct Candidate {
  std::string family;  // Only the best of a family is worth a line.
  std::string text;
  std::string flags;
  Change change;
};

// The transfers of one type.
struct Traffic {
  std::int64_t count = 0;
  std::int64_t bytes = 0;
  std::array<std::set<std::string>, 2> procs_on_noc;
};

class CandidateList {
 public:
  explicit CandidateList(const Program& program) : constants_(program.device().constants) {
    for (const Processor& processor : program.processors) survey(program, processor);
    for (const auto& [kind, traffic] : traffic_) {
      add_noc_choices(kind, traffic);
      add_merge(kind, traffic);
    }
    if (traffic_.size() > 1)
      add("noc", "swap the NoCs of all transfers", "--swap-noc").swap_noc = true;
    // A reader and a writer that are equally slow gain only together.
    if (merge_factors_.size() > 1) {
      const int factor = std::ranges::min(merge_factors_);
      add("size", fmt::format("merge all transfers {} at a time", factor),
          fmt::format("--merge {}", factor))
          .merge = factor;
    }
    add_read_ahead();
    if (program.processors.size() < 2 || traffic_.empty()) return;
    add("place", "transpose the grid of cores", "--remap transpose").remap = Remap::transpose;
    add("place", "mirror the cores left to right", "--remap flip-x").remap = Remap::flip_x;
    add("place", "mirror the cores top to bottom", "--remap flip-y").remap = Remap::flip_y;
  }

  const std::vector<Candidate>& list() const { return list_; }

 private:
  void survey(const Program& program, const Processor& processor) {
    bool has_read = false;
    bool after_barrier = false;
    for (StepCursor cursor(program, processor); cursor.next();) {
      const auto* barrier = cursor.step().as<Barrier>();
      after_barrier |= has_read && barrier != nullptr && barrier->awaited == Awaited::reads;
      const auto* transfer = cursor.step().as<Transfer>();
      if (!transfer || transfer->kind == TransferKind::send || transfer->atomic) continue;
      Traffic& traffic = traffic_[transfer->kind];
      ++traffic.count;
      traffic.bytes += transfer->bytes;
      traffic.procs_on_noc[index_of(transfer->noc)].insert(processor.name);
      if (!transfer->is_read()) continue;
      if (!has_read || after_barrier) ++read_bursts_;
      reads_in_a_loop_ |= std::exchange(after_barrier, false);
      has_read = true;
    }
  }

  Change& add(std::string family, std::string text, std::string flags) {
    return list_.emplace_back(Candidate{std::move(family), std::move(text), std::move(flags), {}})
        .change;
  }

  void add_noc_choices(TransferKind kind, const Traffic& traffic) {
    const std::string_view type = name_of(kind);
    const std::string family = fmt::format("noc of {}", type);
    for (const Noc noc : {Noc::noc0, Noc::noc1}) {
      const std::set<std::string>& elsewhere = traffic.procs_on_noc[1 - index_of(noc)];
      if (elsewhere.empty()) continue;
      const std::string text = fmt::format("use NoC{} for the {}s", index_of(noc), type);
      const std::string flags = fmt::format("--noc {} --type {}", index_of(noc), type);
      const auto add_choice = [&](const std::string& more_text,
                                  const std::string& more_flags) -> Change& {
        Change& change = add(family, text + more_text, flags + more_flags);
        change.noc = noc;
        change.types = {kind};
        return change;
      };
      add_choice("", "");
      if (elsewhere.contains("BRISC") && elsewhere.size() > 1)
        add_choice(" of BRISC", " --proc BRISC").procs = {"BRISC"};
    }
    if (traffic.procs_on_noc[0].empty() || traffic.procs_on_noc[1].empty()) return;
    Change& change = add(family, fmt::format("swap the NoCs of the {}s", type),
                         fmt::format("--swap-noc --type {}", type));
    change.swap_noc = true;
    change.types = {kind};
  }

  void add_merge(TransferKind kind, const Traffic& traffic) {
    const std::int64_t bytes = std::max<std::int64_t>(1, traffic.bytes / traffic.count);
    const std::int64_t factor = std::min(
        threshold::kAdvisedMerge, static_cast<std::int64_t>(constants_.max_packet_bytes) / bytes);
    if (factor < 2 || traffic.count < factor) return;
    const std::string_view type = name_of(kind);
    Change& change = add(fmt::format("size of {}", type),
                         fmt::format("merge the {}s {} at a time, to about {} bytes each", type,
                                     factor, factor * bytes),
                         fmt::format("--merge {} --type {}", factor, type));
    change.merge = merge_factors_.emplace_back(static_cast<int>(factor));
    change.types = {kind};
  }

  void add_read_ahead() {
    if (!reads_in_a_loop_) return;
    const int reads = std::max<int>(threshold::kAdvisedReadsInFlight,
                                    2 * traffic_.at(TransferKind::read).count / read_bursts_);
    add("depth", fmt::format("keep {} reads in flight instead of waiting for each batch", reads),
        fmt::format("--reads-in-flight {}", reads))
        .reads_in_flight = reads;
  }

  const Constants& constants_;
  std::map<TransferKind, Traffic> traffic_;
  std::vector<int> merge_factors_;
  std::int64_t read_bursts_ = 0;
  bool reads_in_a_loop_ = false;
  std::vector<Candidate> list_;
};

std::optional<Advice> try_out(const Candidate& candidate, const Run& run, const Control& control) {
  Program program = run.program;
  try {
    apply_change(candidate.change, program);
    const Outcome outcome = simulate(program, {.model = run.outcome.model,
                                               .count_traffic = false,
                                               .on_progress = progress_of(program, control)});
    const double speedup =
        static_cast<double>(run.outcome.end) / static_cast<double>(std::max<Cycle>(1, outcome.end));
    return Advice{candidate.text, candidate.flags, program.padded(outcome.end), speedup,
                  may_hide_waits({program, outcome})};
  } catch (const Error&) {
    return std::nullopt;  // The cores do not fit, or the changed program is past a limit.
  }
}

}  // namespace

bool may_hide_waits(const Run& run) {
  const auto& [program, outcome] = run;
  const auto last = std::ranges::max_element(outcome.processors, {}, &ProcessorOutcome::end);
  if (last == outcome.processors.end()) return false;
  const Processor& processor = program.processors[last - outcome.processors.begin()];
  if (!processor.measured_end) return false;
  Cycle in_long_gaps = 0;
  for (const Step& step : processor.steps) {
    if (step.compute_cycles > threshold::kPromptCycles) in_long_gaps += step.compute_cycles;
  }
  return program.open_loop() || static_cast<double>(in_long_gaps) >
                                    threshold::kHiddenWaitShare * static_cast<double>(outcome.end);
}

void add_advice(const Run& run, const Control& control, Findings& findings) {
  const std::vector<Candidate> candidates = CandidateList(run.program).list();
  std::vector<std::optional<Advice>> results(candidates.size());
  run_parallel(candidates.size(), control, [&](std::size_t i, const Control& own) {
    results[i] = try_out(candidates[i], run, own);
  });
  std::map<std::string, Advice> best;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::optional<Advice>& result = results[i];
    if (!result) continue;
    ++findings.changes_tried;
    Advice& rival = best[candidates[i].family];
    if (result->speedup >= threshold::kLeastSpeedup && result->speedup > rival.speedup)
      rival = *result;
  }
  // In the candidates' order, so that the narrower of two equal changes comes first.
  for (const Candidate& candidate : candidates) {
    const Advice& advice = best[candidate.family];
    const bool repeats =
        (candidate.family == "noc" || candidate.family == "size") &&
        std::ranges::count(findings.advice, advice.predicted_cycles, &Advice::predicted_cycles) > 0;
    if (advice.flags == candidate.flags && !repeats) findings.advice.push_back(advice);
  }
  std::ranges::stable_sort(findings.advice, std::greater(), &Advice::speedup);
  if (findings.advice.size() > threshold::kMostAdvice)
    findings.advice.resize(threshold::kMostAdvice);
}

}  // namespace npe::detail
