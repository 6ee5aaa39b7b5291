#include <fmt/ranges.h>
#include <fnmatch.h>

#include <map>
#include <span>

#include "graph/op_set.hpp"

namespace npe::detail::graph {
namespace {

template <class List, class Item>
bool lets_through(const List& filter, const Item& item) {
  return filter.empty() || std::ranges::find(filter, item) != filter.end();
}

std::vector<Label> labels_of(const std::vector<Node>& nodes) {
  std::vector<Label> labels;
  labels.reserve(nodes.size());
  for (const Node& node : nodes) labels.emplace_back(node.files.name, node.files.id);
  return labels;
}

// Each row of a report is an execution, and each chip counts its own.
std::vector<bool> kept_calls(const OpSet& set, const Selection& selection) {
  std::map<std::pair<std::string_view, int>, std::int64_t> executions;
  std::vector<bool> kept;
  for (const Call& call : set.flow->calls) {
    const std::int64_t execution = ++executions[{call.name, call.chip}];
    kept.push_back(lets_through(selection.chips, call.chip) &&
                   (!set.is_report || selection.execution.value_or(execution) == execution));
  }
  return kept;
}

}  // namespace

void OpSet::label(Node& node) const {
  const Call& first = flow->calls[node.calls.front()];
  node.files = {
      first.name, first.id, {}, {{flow->places[node.calls.front()], first.chip, first.id}}, {}};
}

std::vector<std::size_t> select(const std::vector<Label>& ops, const Selection& selection) {
  std::map<std::string_view, std::int64_t> executions;
  std::vector<std::size_t> kept;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    const std::string& name = ops[i].first;
    const auto matches = [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD | FNM_NOESCAPE) == 0;
    };
    const std::int64_t execution = ++executions[name];
    if ((selection.names.empty() || std::ranges::any_of(selection.names, matches)) &&
        lets_through(selection.ids, ops[i].second) &&
        selection.execution.value_or(execution) == execution)
      kept.push_back(i);
  }
  return kept;
}

void fail_to_select(const std::vector<Label>& ops) {
  std::vector<std::string> examples;
  for (const auto& [name, id] : std::span(ops).first(std::min<std::size_t>(ops.size(), 4)))
    examples.push_back(id ? fmt::format("{} (id {})", name, *id) : name);
  throw InputError(fmt::format("none of the {} ops passes the filters; the first are {}",
                               ops.size(), fmt::join(examples, ", ")));
}

OpSet selected(const OpSet& set, const Selection& selection) {
  const std::vector<bool> is_kept = kept_calls(set, selection);
  Selection of_ops = selection;
  if (set.is_report) of_ops.execution.reset();
  const auto keep = [&](std::vector<Node> nodes) {
    for (Node& node : nodes) {
      std::erase_if(node.calls, [&](std::int64_t call) { return !is_kept[call]; });
      std::erase_if(node.files.files, [&](const trace::OpFile& file) {
        return !lets_through(selection.chips, file.chip.value_or(0));
      });
      if (set.is_report && !node.calls.empty()) set.label(node);
    }
    std::vector<Node> kept;
    for (const std::size_t index : select(labels_of(nodes), of_ops)) {
      if (!nodes[index].calls.empty()) kept.push_back(std::move(nodes[index]));
    }
    return kept;
  };
  OpSet fewer{set.flow, set.is_report, keep(set.ops), keep(set.unmodelled)};
  if (fewer.ops.empty() && fewer.unmodelled.empty())
    fail_to_select(labels_of(set.ops.empty() ? set.unmodelled : set.ops));

  const auto unnamed =
      std::ranges::count_if(set.ops, [](const Node& one) { return one.files.name.empty(); });
  if (selection.execution && unnamed > 1) {
    fewer.ops.front().warnings.push_back(
        {"ops-unnamed",
         fmt::format("{} ops have no name, so --execution takes them for runs of one op and "
                     "keeps only one. `npe capture` records names",
                     unnamed)});
  }
  return fewer;
}

}  // namespace npe::detail::graph
