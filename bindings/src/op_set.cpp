// OpSet, and the loop that analyses one.

#include "analysis/op_set.hpp"

#include <thread>

#include "analysis/analyze.hpp"
#include "graph/total.hpp"
#include "importers/report_ops.hpp"
#include "module.hpp"
#include "support/thresholds.hpp"
#include "tensor/placement.hpp"
#include "writers/held_tensors.hpp"
#include "writers/run_lanes.hpp"

namespace npe::bindings {
namespace {

using detail::analysis::LoadedOps;
using detail::graph::Node;

OpSet set_of(LoadedOps ops) { return OpSet(std::make_shared<const LoadedOps>(std::move(ops))); }

// A part of a run, as plain values for another process.
using FileState = std::tuple<Path, std::optional<int>, std::optional<std::int64_t>,
                             std::optional<std::pair<double, double>>>;
using FilesState = std::tuple<py::bytes, std::optional<std::int64_t>, std::optional<std::uint64_t>,
                              std::vector<FileState>, std::vector<Warning>>;
using NeighbourState = std::tuple<FilesState, std::optional<Op>, double>;
using NodeState = std::tuple<FilesState, std::vector<std::int64_t>, std::optional<Op>, py::bytes,
                             std::vector<Warning>, std::optional<OpFacts>, double,
                             std::optional<double>, std::vector<NeighbourState>>;
using SourceState = std::tuple<Path, std::optional<Device>, std::uint32_t, std::optional<Path>,
                               std::optional<std::string>>;
using PartState = std::tuple<std::vector<Call>, std::vector<NodeState>, std::optional<SourceState>,
                             std::vector<FilesState>>;

Path absolute_path(const Path& path) {
  return std::filesystem::absolute(path.empty() ? "." : path);
}

FilesState files_state(const detail::trace::OpFiles& op) {
  std::vector<FileState> files;
  files.reserve(op.files.size());
  for (const auto& [path, chip, id, times] : op.files)
    files.emplace_back(
        absolute_path(path), chip, id,
        times ? std::optional(std::pair(times->kernel_ns, times->compute_ns)) : std::nullopt);
  return {op.name, op.id, op.metal_trace_id, files, op.warnings.list()};
}

detail::trace::OpFiles files_of(const FilesState& state) {
  const auto& [name, id, trace_id, files, warnings] = state;
  detail::trace::OpFiles op{name, id, trace_id, {}, {}};
  for (const auto& [path, chip, run_host_id, times] : files) {
    op.files.push_back({path, chip, run_host_id});
    if (times) op.files.back().durations = {times->first, times->second};
  }
  for (const Warning& warning : warnings)
    op.warnings.add(warning.code, [&] { return warning.message; });
  return op;
}

PartState state_of(const OpSet& part) {
  std::vector<NodeState> nodes;
  for (const Node& node : part.data().set.ops) {
    std::vector<NeighbourState> neighbours;
    neighbours.reserve(node.neighbours.size());
    for (const auto& [files, op, start_ns] : node.neighbours)
      neighbours.emplace_back(files_state(files), op, start_ns);
    nodes.emplace_back(files_state(node.files), node.calls, node.op, node.reason, node.warnings,
                       node.facts, node.dram_bytes_per_ns, node.math_ns, neighbours);
  }
  std::optional<SourceState> source;
  if (const auto& own = part.data().sources) {
    const std::optional<Path>& costs = own->options.kernel_costs;
    source = {absolute_path(own->folder), own->options.device, own->options.saturated_bytes,
              costs ? absolute_path(*costs) : costs, own->options.ttnn_release};
  }
  std::vector<FilesState> peers;
  if (const auto& own = part.data().repeats->peers()) {
    for (const Node& peer : *own) peers.push_back(files_state(peer.files));
  }
  return {part.calls(), nodes, source, peers};
}

OpSet part_of(const PartState& state) {
  const auto& [calls, nodes, source, peers] = state;
  LoadedOps part{
      {std::make_shared<detail::graph::Flow>(detail::graph::Flow{calls, {}, {}, {}, {}, true}),
       !source},
      nullptr};
  for (const auto& [files, own_calls, model, reason, warnings, facts, dram_rate, math_ns,
                    neighbours] : nodes) {
    Node& node = part.set.ops.emplace_back(
        Node{files_of(files), own_calls, model, reason, warnings, facts, {}, dram_rate, math_ns});
    for (const auto& [their_files, op, start_ns] : neighbours)
      node.neighbours.push_back({files_of(their_files), op, start_ns});
  }
  if (source) {
    const auto& [folder, device, saturated_bytes, costs, release] = *source;
    part.sources = std::make_shared<detail::analysis::Sources>(
        folder, ReadOptions{device, saturated_bytes, costs, {}, release});
  }
  std::vector<Node> peer_nodes;
  peer_nodes.reserve(peers.size());
  for (const FilesState& files : peers) peer_nodes.push_back({files_of(files)});
  part.repeats = std::make_shared<detail::analysis::RepeatedCalls>(std::move(peer_nodes));
  return set_of(std::move(part));
}

// `on_result` takes each op's index, its result, its run if it has its own, and its progress.
std::vector<OpError> analyze_ops(const OpSet& ops, const py::dict& wanted, py::handle on_result,
                                 const Control& control) {
  const auto flag = [&](const char* name) { return from_python<bool>(wanted[name]); };
  AnalyzeOptions options{
      .model = from_python<Model>(wanted["model"]),
      .replay = from_python<Replay>(wanted["replay"]),
      .device = {},
      .jobs = control.jobs,
      .keep_transfers = flag("keep_transfers"),
      .findings = flag("findings"),
      .timeline_dir = wanted["timeline_dir"].cast<std::optional<Path>>().value_or(""),
      .compress_timelines = flag("compress_timelines"),
      .on_progress = control.on_progress,
      .changes = from_python<std::vector<Change>>(wanted["changes"])};
  for (const auto& [file, changes] : py::dict(wanted["changes_by_file"]))
    options.changes_by_file[text_from(file)] = from_python<std::vector<Change>>(changes);
  for (const auto& [file, op] : py::dict(wanted["ops_by_file"]))
    options.ops_by_file.emplace(text_from(file), op.cast<Op>());
  if (!wanted["most_links"].is_none())
    options.most_links = integer_from(wanted["most_links"], 0, INT64_MAX);
  const detail::analysis::Keeping keeping{wanted["loaded"].cast<std::map<std::size_t, Program>>(),
                                          flag("keep"), flag("with_loads")};
  const bool compact = flag("compact");

  const auto caller = std::this_thread::get_id();
  const auto sink = [&](std::size_t index, OpResult result, const std::optional<Run>& run,
                        const Control& own) {
    if (std::this_thread::get_id() != caller) mark_as_worker();
    const py::gil_scoped_acquire gil;
    on_result(index, result_to_python(std::move(result), compact), run,
              py::cpp_function([&](double share_done) { own.report(share_done); }));
  };
  release_memory(ops.size());
  return without_gil([&] { return for_each_result(ops, options, keeping, sink); });
}

// A report's distinct ops that have a model and a time: each one's line, op, time in ns and calls.
// A decode position is taken to be 0.
auto measured_ops(const Path& file) {
  std::vector<std::tuple<std::size_t, Op, double, std::size_t>> judged;
  std::optional<detail::importers::OpsReport> report;
  try {
    report.emplace(file);
  } catch (const InputError&) {
    return judged;  // It is some other table.
  }
  const auto device =
      report->clocked_arch == "blackhole" ? std::optional(Device("P150")) : std::nullopt;
  const detail::graph::OpSet set = model_report(*report, {.device = device, .position = 0});
  for (const Node& node : set.ops) {
    const double time_ns = trusted_ns(set, node).value_or(0);
    if (node.op && time_ns > 0)
      judged.emplace_back(report->rows[node.calls.front()].origin.line, *node.op, time_ns,
                          node.calls.size());
  }
  return judged;
}

// That of the run's graph, which for a capture lies beside its traces.
const detail::graph::Flow* known_flow_of(const OpSet& ops) {
  const LoadedOps& own = ops.data();
  if (!own.set.flow->is_measured && own.set.is_report) return own.set.flow.get();
  if (!own.sources) return nullptr;
  const auto& graph = own.sources->graph;
  if (!graph) return nullptr;
  const auto& flow = graph->known_flow;
  return flow ? &*flow : nullptr;
}

// The place and the text of each of the script's calls, and what its device offers of L1.
auto script_facts(const OpSet& ops) {
  py::list sites;
  const detail::graph::Flow* known = known_flow_of(ops);
  if (known == nullptr) return std::pair(sites, std::optional<std::int64_t>());
  for (const detail::graph::ScriptSite& one : known->script.sites)
    sites.append(to_python(std::pair(one.site.source, one.site.code)));
  return std::pair(sites, known->script.l1_bytes);
}

}  // namespace

void bind_op_set(py::module_& module) {
  py::class_<OpSet>(module, "OpSet")
      .def(py::init([](const Path& path, py::handle device, py::handle saturated_bytes,
                       const std::optional<Path>& costs, const std::optional<Path>& ops_csv,
                       py::handle release, py::handle position, const Selection& selection) {
        ReadOptions options = read_options_of(device, saturated_bytes);
        std::tie(options.kernel_costs, options.ops_csv) = std::tie(costs, ops_csv);
        options.ttnn_release = from_python<std::optional<std::string>>(release);
        options.position = from_python<std::optional<std::int64_t>>(position);
        return without_gil([&] { return OpSet(path, options, selection); });
      }))
      .def("calls", &OpSet::calls)
      .def("tensors", &OpSet::tensors)
      .def("ops", &OpSet::ops)
      .def("unmodelled", &OpSet::unmodelled)
      .def("total",
           [](const OpSet& self, const std::vector<detail::graph::OpTimes>& times) {
             auto total = without_gil([&] { return total_of(self.data().set, times); });
             return std::pair(std::move(total.run), std::move(total.ops));
           })
      .def(
          "lanes",
          [](const OpSet& self, const std::vector<detail::graph::OpTimes>& times) {
            return detail::writers::lanes_of(self.data().set, times);
          },
          WithoutGil())
      .def(
          "held_tensors",
          [](const OpSet& self, const Device& device) {
            return detail::writers::held_tensors(self.data().set, known_flow_of(self),
                                                 detail::tensor::usual_compute_grid(device.data()));
          },
          WithoutGil())
      .def("script_facts", script_facts)
      .def("as_measured",
           [](const OpSet& self) {
             LoadedOps measured = self.data();
             std::vector<Node>& all = measured.set.unmodelled;
             for (Node& node : std::exchange(measured.set.ops, {}))
               all.emplace_back(std::move(node)).reason = "it was not simulated";
             return set_of(std::move(measured));
           })
      .def("taken", [](const OpSet& self) { return self.data().set.taken; })
      .def("selected", &OpSet::selected)
      .def("program", &OpSet::program, WithoutGil())
      .def_property_readonly("is_report",
                             [](const OpSet& self) { return self.data().set.is_report; })
      .def("files",
           [](const OpSet& self) {
             std::vector<detail::trace::OpFiles> files;
             std::ranges::transform(self.data().set.ops, std::back_inserter(files), &Node::files);
             return files;
           })
      .def(
          "model_for",
          [](const OpSet& self, std::size_t index, const std::vector<Change>& changes) {
            return self.data().model_for(index, changes);
          },
          WithoutGil())
      .def(
          "part",
          [](const OpSet& self, const std::vector<std::size_t>& indices, bool with_models) {
            return set_of(self.data().part(indices, with_models));
          },
          WithoutGil())
      .def(
          "bundles",
          [](const OpSet& self, const Control& control) {
            return self.data().repeats->bundles(self.data().set.ops, control);
          },
          WithoutGil())
      .def("analyze", analyze_ops)
      .def(py::pickle(&state_of, &part_of));
  module.def("select", [](const std::vector<detail::graph::Label>& ops, const Selection& selection,
                          bool needs_any) {
    std::vector<std::size_t> kept = detail::graph::select(ops, selection);
    if (kept.empty() && needs_any) detail::graph::fail_to_select(ops);
    return kept;
  });
  module.def(
      "find_report", detail::importers::find_report, "path"_a,
      "The newest report in a profiler output folder, given that folder, its `.logs`, or a trace.");
  module.def("measured_ops", measured_ops);
}

}  // namespace npe::bindings
