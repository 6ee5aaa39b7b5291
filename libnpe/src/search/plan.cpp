#include "search/plan.hpp"

#include <atomic>

#include "search/alone.hpp"
#include "search/entries.hpp"
#include "search/estimate.hpp"
#include "search/fusion.hpp"
#include "search/port.hpp"
#include "search/rewrites.hpp"
#include "search/run_steps.hpp"
#include "search/search.hpp"
#include "search/stored_plans.hpp"

namespace npe::detail::search {
namespace {

SearchSettings settings_of(const PlanOptions& options) {
  if (options.reserved_l1_bytes < 0) throw InputError("the reserve of L1 cannot be negative");
  if (options.most_ops.value_or(1) < 1) throw InputError("most_ops is at least 1");
  return {.lowers_precision = options.lower_precision,
          .most_sites = options.most_ops.value_or(INT64_MAX),
          .reserved_l1_bytes = options.reserved_l1_bytes};
}

// `site` has the op's calls, and `entry` leaves them as they are.
void plan_alone(const npe::Op& op, Site site, PlanEntry entry, const PlanOptions& options,
                const Control& control, RunPlan& plan) {
  const npe::Program program = npe::lower(op);
  const std::vector<Ranked> ranking =
      search_alone(program, settings_of(options), options.model, control);
  plan.is_alone = true;
  plan.sites = plan.searched = 1;
  plan.l1_bytes = std::llround(op.data().device.constants.l1_op_bytes) - options.reserved_l1_bytes;
  const Ranked& best = ranking.at(0);
  const Estimate present = estimate_of(program, false, options.model, control);
  site.model_ns = site.weight * present.time_ns;
  const bool gains = best.estimate.time_ns < present.time_ns;
  plan.l1_uses = {{op.function(), "buffers", entry.source, 0,
                   std::max<std::int64_t>(0, std::ssize(plan.run.calls) - 1),
                   gains ? std::optional(0) : std::nullopt, present.l1_bytes,
                   best.estimate.l1_bytes}};
  if (!gains) return;
  if (!site.is_measured) entry.time_ns = site.time_ns = site.model_ns;
  entry.before = op;
  edit_entry(site, best.op, best.estimate.time_ns, entry);
  std::tie(entry.change, entry.output) = std::pair(best.change, best.op.outputs()[0]);
  for (PlannedInput& input : entry.inputs) {
    if (input.before != input.after) input.arrival = "laid_out";
  }
  plan.entries.push_back(std::move(entry));
}

// The one op of a run, or the one that was selected of it.
void plan_only_op(const Steps& run, const graph::OpSet& set, const PlanOptions& options,
                  const Control& control, RunPlan& plan) {
  const std::optional<npe::Op>& op = set.ops[0].op;
  if (!op) return;
  Site site;
  Steps own;
  for (const Step& step : run.steps) {
    for (const DeviceCall& launch : step.launches) {
      if (launch.nodes.empty()) continue;
      site.weight += launch.weight;
      site.is_measured |= launch.measured_ns.has_value();
      site.time_ns += launch.weight * launch.measured_ns.value_or(0);
      if (!own.steps.empty()) continue;
      own.steps.push_back(
          {.op = op, .launches = {launch}, .calls = {{"call", {}, {}, {}}}, .source = step.source});
      for (const auto& named : op->inputs()) own.steps[0].inputs.push_back({named.second});
      // The script can take the edit only if no other op has to bear with it.
      if (step.kind == StepKind::editable && step.op == op && !set.is_selection) {
        std::tie(own.steps[0].calls, own.steps[0].inputs) = std::tie(step.calls, step.inputs);
        own.tensors = run.tensors;
      }
    }
  }
  site.steps = {0};
  if (!own.steps.empty()) plan_alone(*op, site, unchanged_entry(own, site), options, control, plan);
}

RunPlan plan_whole(Steps& run, Timings& timings, const PlanOptions& options,
                   const Control& control) {
  RunPlan plan;
  fuse(run);
  Space space(run, settings_of(options), timings, control);
  if (space.l1_room_bytes <= 0)
    throw InputError(fmt::format("a reserve of {} bytes leaves nothing of a core's L1",
                                 options.reserved_l1_bytes));
  Ledger ledger(space);
  const Choice choice = search(space, ledger, control);
  const Frees frees = ledger.needed_frees(choice);
  const EntryOfSite entries = add_entries(space, choice, frees, plan.entries);
  plan.handovers = handovers_of(space, choice, entries);
  plan.l1_uses = l1_uses_of(space, ledger, choice, frees, entries);
  plan.l1_bytes = space.l1_room_bytes;
  for (const Site& site : space.sites) {
    plan.sites += site.is_searched || site.is_passed_over ? 1 : 0;
    plan.searched += site.is_searched ? 1 : 0;
    plan.not_understood += site.is_modelled && !site.is_understood ? 1 : 0;
  }
  plan.rewrites = attention_rewrites(space, choice, control);
  if (const auto rewrite = folding_rewrite(space, choice, control))
    plan.rewrites.push_back(*rewrite);
  std::ranges::stable_sort(plan.rewrites, std::greater(), &Rewrite::gain_ns);
  return plan;
}

graph::Total timed_total(const graph::OpSet& set, Timings& timings) {
  std::vector<Timing*> own;
  for (const graph::Node& node : set.ops) {
    if (node.op) own.push_back(&timings.of(*node.op));
  }
  timings.simulate(own);
  std::vector<graph::OpTimes> times;
  times.reserve(set.ops.size());
  for (const graph::Node& node : set.ops)
    times.push_back({node.op ? timings.of(*node.op).time_ns : std::nullopt});
  return total_of(set, times);
}

// A measured run starts from its measurements, with predictions where a row has none.
void add_total(const graph::Total& total, RunPlan& plan) {
  plan.run = total.run;
  plan.total_ns = total.run.gaps_ns + total.run.floor_ns;
  plan.unmodelled_ns = total.run.floor_ns;
  auto call = total.run.calls.begin();
  for (const graph::CountedLaunch& launch : total.launches) {
    if (!launch.is_selected) continue;
    const double time_ns =
        launch.visible * call->measured_ns.value_or(call->predicted_ns.value_or(0));
    plan.total_ns += time_ns;
    plan.unmodelled_ns += call->op ? 0 : time_ns;
    ++call;
  }
}

}  // namespace

RunPlan plan_run(const graph::OpSet& set, const graph::OpSet& whole, const PlanOptions& options,
                 const Control& control) {
  settings_of(options);
  // The search goes back and forth, but its progress does not.
  std::atomic<double> done = 0;
  const Control steady{control.jobs,
                       [&](double share) { control.report(done = std::max<double>(done, share)); }};
  double estimates_share = kProgressAfterTiming;
  const Control estimating{control.jobs,
                           [&](double share) { steady.report(share * estimates_share); }};
  if (only_changes_chip(options.chip)) {
    PlanOptions there = options;
    there.chip = {};
    graph::OpSet own = ported(set, options.chip, without_progress(steady));
    graph::OpSet all =
        set.is_selection ? ported(whole, options.chip, without_progress(steady)) : own;
    all.flow = own.flow;
    return plan_run(own, all, there, steady);
  }
  Timings timings(by_device_ops(options.estimate ? options.estimate
                                                 : local_estimator(options.model, estimating)));
  const graph::Total total = timed_total(set, timings);
  estimates_share = 0;
  RunPlan plan;
  add_total(total, plan);
  const auto is_warned_of = [&](std::string_view code) {
    return std::ranges::count(plan.warnings, code, &Warning::code) > 0;
  };
  for (const graph::Node& node : set.ops) {
    std::ranges::copy_if(node.warnings, std::back_inserter(plan.warnings),
                         [&](const Warning& one) { return !is_warned_of(one.code); });
  }
  if (is_warned_of("device-mismatch")) plan.not_understood = std::ssize(set.ops);
  const auto is_modelled = [](const RunCall& call) { return call.op.has_value(); };
  if (std::ranges::none_of(plan.run.calls, is_modelled) || plan.not_understood > 0) return plan;
  const RunCalls calls(set, whole, total);
  Steps run = set.flow->script.calls.empty() ? report_steps(calls) : script_steps(calls);
  const bool is_alone = set.ops.size() == 1 && (set.is_selection || total.launches.size() == 1);
  if (is_alone) {
    plan_only_op(run, set, options, steady, plan);
    return plan;
  }
  RunPlan found =
      remembered_plan(run, options, [&] { return plan_whole(run, timings, options, steady); });
  add_total(total, found);
  found.warnings = plan.warnings;
  steady.report(1);
  return found;
}

}  // namespace npe::detail::search

npe::RunPlan npe::plan(const Op& op, const PlanOptions& options, const Control& control) {
  namespace search = detail::search;
  const Op there = npe::apply(op, options.chip);
  search::Steps run;
  run.steps.push_back({.op = there,
                       .launches = {{there.function(), there, {0}, 1, {}}},
                       .calls = {{"call", {}, {}, {}}}});
  for (const auto& named : there.inputs()) run.steps[0].inputs.push_back({named.second});
  search::Site site;
  std::tie(site.steps, site.weight) = std::pair(std::vector<std::size_t>{0}, 1);
  RunPlan made;
  search::plan_alone(there, site, unchanged_entry(run, site), options, control, made);
  made.total_ns = estimate(there, {}, options.model, control).time_ns;
  return made;
}
