#include "analysis/op_set.hpp"

#include "graph/total.hpp"
#include "importers/graph_file.hpp"
#include "importers/report_ops.hpp"
#include "ops/change.hpp"
#include "ops/lower.hpp"
#include "program/neighbours.hpp"
#include "search/plan.hpp"

namespace npe::detail::analysis {
namespace {

void join_graph(const std::filesystem::path& folder, Sources& sources, graph::OpSet& set) {
  const std::filesystem::path file = folder / importers::kCapturedGraphName;
  if (!importers::is_graph_file(file)) return;
  try {
    graph::Flow flow = *set.flow;
    importers::adopt_graph(
        importers::infer_flow(sources.graph.emplace(importers::read_graph(file))), flow);
    set.flow = std::make_shared<const graph::Flow>(std::move(flow));
  } catch (const InputError& error) {
    set.notes.push_back(fmt::format("{}. The graph was ignored", error.what()));
  }
}

LoadedOps read_run(const std::filesystem::path& path, const ReadOptions& options) {
  if (importers::is_graph_file(path))
    return {importers::model_report(importers::read_graph(path), options), nullptr};
  if (const auto report = importers::report_to_model(path)) {
    return {importers::model_report(importers::OpsReport(*report), options), nullptr};
  }
  trace::RunFolder run = trace::find_ops(path);
  const auto sources = std::make_shared<Sources>(run.folder, options);
  std::string problem;
  try {
    if (const auto report = options.ops_csv ? options.ops_csv : importers::find_report(path))
      sources->report.emplace(*report);
  } catch (const InputError& error) {
    if (options.ops_csv) throw;
    problem = error.what();  // A report that nobody asked for must not sink the analysis.
  }
  const importers::OpsReport* report = sources->report ? &*sources->report : nullptr;
  graph::OpSet set =
      importers::join_traces(std::move(run.ops), report, sources->loader.arch(), problem);
  join_graph(run.folder, *sources, set);
  return {std::move(set), sources};
}

// An id names one call, whose figures should be those that it has among the others.
LoadedOps selected_ops(const LoadedOps& run, const Selection& selection) {
  LoadedOps fewer{graph::selected(*run.whole, selection), run.sources, run.whole};
  if (fewer.set.is_report || selection.ids.empty()) return fewer;
  Selection wider = selection;
  wider.ids.clear();
  fewer.repeats = std::make_shared<RepeatedCalls>(graph::selected(*run.whole, wider).ops);
  return fewer;
}

std::vector<program::Neighbour> modelled_neighbours(const graph::Node& node) {
  std::vector<program::Neighbour> neighbours;
  for (const auto& [files, op, start_ns] : node.neighbours) {
    if (!op) continue;
    ops::LoweredOp lowered =
        ops::lower(op->data(), op->target().data().costs, program::kBudgetBesideOthers);
    neighbours.push_back(
        {files.name,
         std::make_shared<const program::Program>(std::move(lowered.samples.front().program)),
         device::whole_cycles(start_ns * op->data().device.constants.clock_ghz)});
  }
  return neighbours;
}

}  // namespace

const graph::Node* LoadedOps::row_of(const graph::Node& traced) const {
  if (traced.op || !traced.reason.empty()) return &traced;
  const std::int64_t call = traced.calls.front();
  const Call& own = set.flow->calls[call];
  const bool is_in_graph = sources->graph.has_value();
  if (!is_in_graph && (!sources->report || !own.report_row)) return nullptr;
  std::call_once(sources->modelling, [&] {
    ReadOptions options = sources->options;
    if (!options.device)
      options.device.emplace(sources->loader.read_trace(traced.files, {}).system.device.name);
    sources->models =
        importers::model_report((is_in_graph ? sources->graph : sources->report).value(), options);
  });
  const auto is_own = [&](std::int64_t other) {
    const Call& modelled = sources->models.flow->calls[other];
    return is_in_graph ? modelled.id == own.id : modelled.report_row == own.report_row;
  };
  for (const auto* nodes : {&sources->models.ops, &sources->models.unmodelled}) {
    for (const graph::Node& node : *nodes) {
      if (std::ranges::any_of(node.calls, is_own)) return &node;
    }
  }
  return nullptr;
}

std::optional<npe::Program> LoadedOps::model_for(std::size_t index,
                                                 const std::vector<Change>& changes) const {
  if (set.is_report || std::ranges::none_of(changes, ops::changes_call)) return std::nullopt;
  const graph::Node* row = row_of(set.ops.at(index));
  if (row == nullptr) return std::nullopt;
  if (!row->op) throw InputError("its tensors cannot be changed, since " + row->reason);
  return run::make_program(*row->op, label_of(set.ops[index].files));
}

LoadedOps LoadedOps::part(const std::vector<std::size_t>& indices, bool with_models) const {
  const auto flow = std::make_shared<graph::Flow>();
  LoadedOps fewer{{flow, set.is_report}, sources};
  for (const std::size_t index : indices) {
    graph::Node& node = fewer.set.ops.emplace_back(set.ops.at(index));
    if (const graph::Node* row = with_models ? row_of(set.ops[index]) : nullptr)
      std::tie(node.op, node.reason) = std::tie(row->op, row->reason);
    for (std::int64_t& call : node.calls) {
      Call& own = flow->calls.emplace_back(set.flow->calls[call]);
      flow->origins.push_back(set.flow->origins[call]);
      own.inputs.clear();
      own.outputs.clear();
      call = std::ssize(flow->calls) - 1;
    }
  }
  if (!set.is_report)
    fewer.repeats = std::make_shared<RepeatedCalls>(repeats->peers_of(set.ops, indices));
  return fewer;
}

}  // namespace npe::detail::analysis

namespace npe {

OpSet::OpSet(const std::filesystem::path& path, const ReadOptions& options,
             const Selection& selection) {
  detail::analysis::LoadedOps run = detail::analysis::read_run(path, options);
  detail::graph::find_neighbours(run.set);
  run.whole = std::make_shared<const detail::graph::OpSet>(std::move(run.set));
  data_ = std::make_shared<const detail::analysis::LoadedOps>(
      detail::analysis::selected_ops(run, selection));
}

const std::vector<Call>& OpSet::calls() const { return data_->set.flow->calls; }
const std::vector<RunTensor>& OpSet::tensors() const { return data_->set.flow->tensors; }
std::size_t OpSet::size() const { return data_->set.ops.size(); }

std::vector<DistinctOp> OpSet::ops() const {
  std::vector<DistinctOp> all;
  for (const detail::graph::Node& node : data_->set.ops)
    all.push_back({node.files.name, node.files.id, node.calls, node.op});
  return all;
}

std::vector<UnmodelledOp> OpSet::unmodelled() const {
  std::vector<UnmodelledOp> all;
  const detail::graph::OpSet& set = data_->set;
  const std::vector<RunShare> shares =
      set.unmodelled.empty() ? std::vector<RunShare>() : total_of(set, {}).unmodelled;
  for (std::size_t i = 0; i < shares.size(); ++i)
    all.emplace_back(unmodelled_op(set, set.unmodelled[i])).share = shares[i];
  return all;
}

OpSet OpSet::selected(const Selection& selection) const {
  return OpSet(std::make_shared<const detail::analysis::LoadedOps>(
      detail::analysis::selected_ops(*data_, selection)));
}

Program OpSet::program(std::size_t index, Replay replay, const RunOptions& options,
                       const Control& control) const {
  if (index >= size())
    throw InputError(fmt::format("there is no op {} among the {}", index, size()));
  const detail::graph::Node& node = data_->set.ops[index];
  if (data_->set.is_report && node.op)
    return detail::run::make_program(*node.op, detail::analysis::label_of(node.files), {}, {},
                                     detail::analysis::modelled_neighbours(node));
  const detail::analysis::Loader& loader = data_->sources->loader;
  if (auto call = data_->repeats->load(data_->set.ops, index, loader, replay, options, control))
    return std::move(*call);
  return loader.load(node.files, replay, options, control, node.neighbours);
}

RunPlan plan(const OpSet& ops, const PlanOptions& options, const Control& control) {
  const detail::analysis::LoadedOps& own = ops.data();
  if (!own.set.is_report)
    throw InputError("only a graph or an ops report is planned as a whole; plan each op by itself");
  return detail::search::plan_run(own.set, own.whole ? *own.whole : own.set, options, control);
}

Program load(const std::filesystem::path& path, const ReadOptions& options,
             const Control& control) {
  const OpSet set(path, options);
  if (set.size() == 1) return set.program(0, Replay::closed, {}, control);
  throw InputError(fmt::format("{} holds {} ops; name one op's file", path.string(), set.size()));
}

}  // namespace npe
