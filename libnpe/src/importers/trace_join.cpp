#include <map>

#include "importers/report_ops.hpp"
#include "support/text.hpp"

namespace npe::detail::importers {
namespace {

// Releases add namespaces and endings to an op's name, and a trace may have none.
bool may_be_same(std::string_view traced, std::string_view reported) {
  const auto bare = [](std::string_view name) {
    std::string letters = lower_case(name);
    std::erase_if(letters, [](unsigned char one) { return std::isalnum(one) == 0; });
    return letters == "op" || letters == "unknownop" ? "" : letters;
  };
  return bare(traced).find(bare(reported)) != std::string::npos ||
         bare(reported).find(bare(traced)) != std::string::npos;
}

class RowFinder {
 public:
  // Every run counts its ops alike, so an equal id alone proves nothing.
  RowFinder(const OpsReport& report, const std::string& arch) : report_(report) {
    if (!arch.empty() && !report.archs.empty() && !report.archs.contains(arch)) return;
    for (const ReportRow& row : report.rows) {
      if (row.call.id)
        rows_.try_emplace({row.call.id, row.call.chip, row.call.metal_trace_id}, &row);
    }
  }

  // A trace has no records of compute threads, which may run long after its last. Its row has.
  void join(graph::Node& node) const {
    const std::string traced_name = node.files.name;
    for (trace::OpFile& file : node.files.files) {
      const auto found =
          rows_.find({file.run_host_id, file.chip.value_or(0), node.files.metal_trace_id});
      if (found == rows_.end() || !may_be_same(traced_name, found->second->call.name)) continue;
      const ReportRow& row = *found->second;
      node.calls.push_back(&row - report_.rows.data());
      if (!row.call.name.empty()) node.files.name = row.call.name;
      if (row.problem.empty()) file.durations = {row.call.kernel_ns.value_or(0), row.compute_ns};
      if (!row.problem.empty())
        node.warnings = {{"report-unreadable", row.problem + ". This op's times were ignored"}};
    }
    if (node.calls.empty())
      node.warnings = {
          {"report-mismatch", report_.path.string() +
                                  " has no row for this op, so its name and times are not used; "
                                  "check that the report is of the same run"}};
  }

 private:
  const OpsReport& report_;
  std::map<std::tuple<std::optional<std::int64_t>, int, std::optional<std::uint64_t>>,
           const ReportRow*>
      rows_;
};

}  // namespace

graph::OpSet join_traces(std::vector<trace::OpFiles> listing, const OpsReport* report,
                         const std::string& arch, const std::string& problem) {
  const auto flow = std::make_shared<graph::Flow>();
  graph::OpSet set{flow};
  for (trace::OpFiles& files : listing) set.ops.push_back({std::move(files)});
  if (std::ranges::any_of(
          set.ops, [](const graph::Node& node) { return node.files.warnings.has("mixed-runs"); }))
    set.problems.emplace_back("the folder mixes the traces of two runs, so it has no valid total");
  if (report) {
    const RowFinder finder(*report, arch);
    for (graph::Node& node : set.ops) finder.join(node);
    // A report that has none of these ops is another run's.
    if (std::ranges::any_of(set.ops, [](const graph::Node& node) { return !node.calls.empty(); }))
      *flow = infer_flow(*report);
  }
  for (graph::Node& node : set.ops) {
    if (!problem.empty())
      node.warnings.push_back({"report-unreadable", problem + ". The report was ignored"});
    for (const trace::OpFile& file : node.files.files) {
      const int chip = file.chip.value_or(0);
      if (std::ranges::any_of(node.calls,
                              [&](std::int64_t call) { return flow->calls[call].chip == chip; }))
        continue;
      node.calls.push_back(std::ssize(flow->calls));
      Call& call = flow->calls.emplace_back();
      std::tie(call.name, call.chip, call.id) = std::tie(node.files.name, chip, file.run_host_id);
      call.metal_trace_id = node.files.metal_trace_id;
      flow->origins.push_back({.likeness = std::hash<std::string>()(call.name)});
    }
  }
  return set;
}

}  // namespace npe::detail::importers
