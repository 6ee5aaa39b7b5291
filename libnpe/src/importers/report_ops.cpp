#include "importers/report_ops.hpp"

#include <map>

#include "importers/op_facts.hpp"
#include "importers/row_model.hpp"
#include "ops/reported_call.hpp"
#include "support/fields.hpp"

namespace npe::detail::importers {
namespace {

RowContext context_of(const graph::Flow& flow, const Call& call, const CallCells& cells) {
  RowContext context{std::vector<std::optional<MemoryConfig>>(cells.inputs.size()), {}};
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    const TensorSpec& spec = flow.tensors[call.inputs[i].tensor].spec;
    if (spec.is_sharded() && !spec.lacks_shards()) context.shards[i] = spec.memory;
    context.has_hidden_dimensions |= spec.shape.size() > 4;
  }
  if (!call.outputs.empty() && flow.tensors[call.outputs[0]].spec.shape != cells.outputs[0].shape)
    context.true_shape = flow.tensors[call.outputs[0]].spec.shape;
  return context;
}

// The ops after it take the shards, and any further dimensions, from its output.
void complete_output(const Modelled& modelled, const Call& call, graph::Flow& flow) {
  if (call.outputs.empty()) return;
  TensorSpec& output = flow.tensors[call.outputs.back()].spec;
  if (!modelled.op && call.inputs.empty()) return;
  const TensorSpec& whole = modelled.op ? TensorSpec(modelled.op->data().outputs.back())
                                        : flow.tensors[call.inputs[0].tensor].spec;
  if (whole.shape.size() > 4 && whole.batches() > output.batches() &&
      std::equal(output.shape.begin(), output.shape.end(), whole.shape.end() - 4))
    output.shape = whole.shape;
  ops::take_shards(output, modelled.output_memory);
}

using Key = std::pair<std::size_t, std::string>;  // A row's cells, and what else tells it apart.

// Also gives its place among the set's ops, or its unmodelled ones. It may be there already.
std::pair<Modelled, std::size_t> add_node(const OpsReport& report, std::size_t index,
                                          const RowContext& context, const ReportedTarget& target,
                                          std::map<Key, std::size_t>& by_content,
                                          graph::OpSet& set) {
  const CallCells& printed = report.cells[index];
  const CallCells cells = context.true_shape ? printed.with_shape(*context.true_shape) : printed;
  Modelled modelled = model_row(report, cells, target, context);
  if (context.has_hidden_dimensions && modelled.op)
    modelled = {{}, std::string(ops::kHiddenDimensions), modelled.output_memory};
  std::vector<graph::Node>& nodes = modelled.op ? set.ops : set.unmodelled;
  Key key{index, modelled.op ? modelled.op->data().call.content() : modelled.reason};
  append_bytes(context.true_shape, key.second);
  const auto [known, is_new] = by_content.try_emplace(key, nodes.size());
  if (is_new)
    describe(
        cells, target.target.device(),
        nodes.emplace_back(graph::Node{{}, {}, modelled.op, modelled.reason, target.warnings}));
  return {modelled, known->second};
}

}  // namespace

graph::OpSet model_report(const OpsReport& report, const ReadOptions& options) {
  if ((report.rows.empty() && report.signposts.empty()) || !report.has_calls)
    throw InputError(report.path.string() +
                     ": an ops_perf_results report has rows, with an OP CODE and tensors");
  if (!report.cores_problem.empty()) throw InputError(report.cores_problem);
  const ReportedTarget target = find_target(report, options);
  const auto flow = std::make_shared<graph::Flow>(infer_flow(report));
  graph::OpSet set{.flow = flow,
                   .is_report = true,
                   .target = target.text,
                   .notes = target.notes,
                   .problems = report.problems};
  set.notes.insert(set.notes.end(), report.notes.begin(), report.notes.end());
  for (const char* column : {"DEVICE ID", "OP TYPE", "DEVICE KERNEL DURATION [ns]"}) {
    if (!report.has_column(column))
      set.notes.push_back(fmt::format("the report has no column '{}'", column));
  }

  std::map<Key, std::pair<Modelled, std::size_t>> by_context;
  std::map<Key, std::size_t> by_content;
  for (std::size_t i = 0; i < report.rows.size(); ++i) {
    Call& call = flow->calls[i];
    if (call.name.empty()) call.name = "UnknownOP";
    const CallCells& printed = report.cells[report.rows[i].cells];
    flow->origins[i].traced_gap_ns = kernels::traced_gap_ns(target.target.data(), printed.cores)
                                         .value_or(threshold::kTracedGapNs);
    RowContext context{std::vector<std::optional<MemoryConfig>>(printed.inputs.size()), {}};
    if (!report.known_flow) context = context_of(*flow, call, printed);
    context.values = report.rows[i].values;
    // Only a blank trace id shows that the host launched an op by itself.
    context.is_traced = call.metal_trace_id || report.known_flow ||
                        (!report.has_column("METAL TRACE ID") &&
                         target.target.data().release >= kernels::kFlushingRelease);
    Key key{report.rows[i].cells, {}};
    append_bytes(context, key.second);
    const auto [entry, is_new] = by_context.try_emplace(key);
    auto& [modelled, index] = entry->second;
    if (is_new)
      entry->second = add_node(report, report.rows[i].cells, context, target, by_content, set);
    graph::Node& node = (modelled.op ? set.ops : set.unmodelled)[index];
    node.calls.push_back(static_cast<std::int64_t>(i));
    if (node.calls.size() == 1) set.label(node);
    if (!report.known_flow) complete_output(modelled, call, *flow);
  }
  return set;
}

}  // namespace npe::detail::importers
