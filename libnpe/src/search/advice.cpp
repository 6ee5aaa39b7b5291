// Better ways to make a ttnn call: the few that advice tries, and the tuner's many.

#include "search/advice.hpp"

#include <fmt/format.h>

#include "findings/gain.hpp"
#include "ops/op.hpp"
#include "run/loaded_op.hpp"
#include "support/parallel.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::search {
namespace {

struct Suggestion {
  Change change;
  std::string text;
  std::string flags;
};

// The tuner's first guess. It asks nothing of the ops around this one.
void suggest_config(const ops::DeviceOp& op, std::vector<Suggestion>& list) {
  const auto candidates = op.attributes->candidates(op, false);
  if (candidates.empty()) return;
  const Change& change = candidates.front().change;
  std::string flags = "--config-kind " + change.config_kind.value_or("auto");
  for (const auto& [key, value] : change.config)
    flags += fmt::format(" --config {}={}", key, value);
  if (change.fidelity) flags += " --fidelity " + *change.fidelity;
  list.push_back({change, "use another program config, which `npe optimize` prints", flags});
}

std::vector<Suggestion> suggestions_for(const ops::DeviceOp& op) {
  const ops::Signature& signature = op.attributes->signature();
  const std::string which =
      signature.has_weights ? "the first input and the output" : "the tensors";
  std::vector<Suggestion> list;
  suggest_config(op, list);
  if (!op.inputs[0].memory.is_l1 || !op.output().memory.is_l1) {
    list.push_back({{.memory = "l1"}, fmt::format("keep {} in L1", which), "--memory l1"});
    if (signature.has_weights) list.back().change.tensors = {"0", "out"};
    if (signature.has_weights) list.back().flags += " --tensor 0,out";
  }
  const bool may_shard = signature.suits_shards && !op.inputs[0].is_sharded();
  for (const std::string layout : {"height", "block"}) {
    if (may_shard) {
      list.push_back({{.memory = layout},
                      fmt::format("shard {} by {}, if the ops around it can", which, layout),
                      "--memory " + layout});
    }
  }
  const auto is_wide = [](const TensorSpec& input) { return input.type == DataType::bfloat16; };
  if (!signature.keeps_types && std::ranges::any_of(op.inputs, is_wide))
    list.push_back(
        {{.dtype = "bfloat8_b"}, "use bfloat8_b, if the precision allows", "--dtype bfloat8_b"});
  if (op.attributes->flops(op) && op.fidelity > ops::Fidelity::lofi) {
    const std::string lower = op.fidelity == ops::Fidelity::hifi2 ? "LoFi" : "HiFi2";
    list.push_back({{.fidelity = lower},
                    fmt::format("use {}, if the precision allows", lower),
                    "--fidelity " + lower});
  }
  return list;
}

std::optional<npe::Run> try_change(const npe::Program& program, const Change& change, Model model,
                                   const Control& control) {
  try {
    return npe::simulate(npe::apply(program, change), {model, false}, control);
  } catch (const InputError&) {
    return std::nullopt;  // It does not fit in L1, or ttnn would not take it.
  }
}

}  // namespace

void add_op_advice(const npe::Run& run, const Control& control, Findings& findings) {
  const std::optional<npe::Op> op = run.program().op();
  if (!op) return;
  const auto suggestions = suggestions_for(op->data());
  const auto cycles = static_cast<double>(run.predicted_cycles());
  std::vector<std::optional<npe::Run>> runs(suggestions.size());
  run_parallel(runs.size(), control, [&](std::size_t i, const Control& own) {
    runs[i] = try_change(run.program(), suggestions[i].change, run.data().model, own);
  });
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const std::optional<npe::Run>& after = runs[i];
    if (!after) continue;
    ++findings.changes_tried;
    const double speedup = cycles / static_cast<double>(after->predicted_cycles());
    const double margin = findings::kernel_margin(speedup) * (1 + threshold::kLeastGainError);
    if (speedup < threshold::kLeastSpeedup || speedup / margin < threshold::kLeastSureSpeedup)
      continue;
    findings.advice.push_back({suggestions[i].text, suggestions[i].flags, after->predicted_cycles(),
                               speedup, false, std::array{speedup / margin, speedup * margin}});
  }
  std::ranges::stable_sort(findings.advice, std::greater(), &Advice::speedup);
  findings.advice.resize(std::min(findings.advice.size(), threshold::kMostAdvice));
}

}  // namespace npe::detail::search

// Other layouts get a third of the tries, so that the best config for the op's own is found too.
std::vector<std::pair<npe::Change, npe::Run>> npe::tune(const Program& program,
                                                        const TuneOptions& options,
                                                        const Control& control) {
  constexpr std::size_t kAtOnce = 4;  // Fixed, so that the result does not depend on the threads.
  const std::optional<Op> op = program.op();
  if (!op) throw InputError("only a ttnn op can be tuned; give its op file or report");
  const auto candidates = op->data().attributes->candidates(op->data(), options.change_layouts);
  std::vector<std::pair<Change, Run>> ranked{
      {Change{}, simulate(npe::apply(program, {}), {.keep_details = false}, control)}};
  Cycle best_cycles = ranked.front().second.predicted_cycles();
  for (const bool keeps_layouts : {true, false}) {
    const std::int64_t for_others = options.change_layouts ? (options.tries + 2) / 3 : 0;
    std::int64_t tries = keeps_layouts ? options.tries - for_others : for_others;
    for (auto next = candidates.begin(); next != candidates.end() && tries > 0;) {
      std::vector<Change> batch;
      for (; next != candidates.end() && batch.size() < kAtOnce && tries > 0; ++next) {
        if (next->change.memory.has_value() == keeps_layouts ||
            next->bound_cycles >= static_cast<double>(best_cycles))
          continue;
        batch.push_back(next->change);
        --tries;
      }
      std::vector<std::optional<Run>> runs(batch.size());
      detail::run_parallel(batch.size(), control, [&](std::size_t i, const Control& own) {
        runs[i] = detail::search::try_change(program, batch[i], Model::fast, own);
      });
      for (std::size_t i = 0; i < batch.size(); ++i) {
        const std::optional<Run>& run = runs[i];
        if (run)
          best_cycles =
              std::min(best_cycles, ranked.emplace_back(batch[i], *run).second.predicted_cycles());
      }
    }
  }
  std::ranges::stable_sort(ranked, {},
                           [](const auto& one) { return one.second.predicted_cycles(); });
  return ranked;
}
