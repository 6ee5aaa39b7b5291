#include <fmt/ranges.h>
#include <fnmatch.h>

#include <map>
#include <span>

#include "graph/stretch.hpp"

namespace npe::detail::graph {
namespace {

template <class List, class Item>
bool lets_through(const List& filter, const Item& item) {
  return filter.empty() || std::ranges::find(filter, item) != filter.end();
}

bool has_name(const Selection& selection, const std::string& name) {
  return selection.names.empty() ||
         std::ranges::any_of(selection.names, [&](const std::string& pattern) {
           return fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD | FNM_NOESCAPE) == 0;
         });
}

std::vector<Label> labels_of(const std::vector<Node>& nodes) {
  std::vector<Label> labels;
  labels.reserve(nodes.size());
  for (const Node& node : nodes) labels.emplace_back(node.files.name, node.files.id);
  return labels;
}

// Each chip counts its own calls of each name.
void keep_nth_calls(const Flow& flow, std::int64_t execution, std::vector<bool>& has) {
  std::map<std::pair<std::string_view, int>, std::int64_t> executions;
  for (std::size_t i = 0; i < has.size(); ++i)
    has[i] = has[i] && ++executions[{flow.calls[i].name, flow.calls[i].chip}] == execution;
}

std::vector<Node> within(const OpSet& set, std::vector<Node> nodes, const std::vector<bool>& has,
                         const Selection& selection) {
  for (Node& node : nodes) {
    std::erase_if(node.calls, [&](std::int64_t call) { return !has[call]; });
    std::erase_if(node.files.files, [&](const trace::OpFile& file) {
      return !lets_through(selection.chips, file.chip.value_or(0));
    });
    if (set.is_report && !node.calls.empty()) set.label(node);
  }
  std::erase_if(nodes, [](const Node& node) { return node.calls.empty(); });
  return nodes;
}

// An id names a report's op by any of its rows.
bool is_selected(const OpSet& set, const Node& node, std::span<const std::int64_t> calls,
                 const Selection& selection) {
  const auto has_id = [&](std::int64_t call) {
    return lets_through(selection.ids, set.is_report ? set.flow->calls[call].id : node.files.id);
  };
  return has_name(selection, node.files.name) && std::ranges::any_of(calls, has_id);
}

bool holds_selected(const OpSet& set, const Stretch& stretch, const Selection& selection) {
  for (const auto* nodes : {&set.ops, &set.unmodelled}) {
    for (const Node& node : *nodes) {
      for (const std::int64_t& call : node.calls) {
        if (stretch.has[call] && is_selected(set, node, {&call, 1}, selection)) return true;
      }
    }
  }
  return false;
}

}  // namespace

void OpSet::label(Node& node) const {
  const Call& first = flow->calls[node.calls.front()];
  const std::string place =
      fmt::format("{}:{}", flow->file_name, flow->origins[node.calls.front()].line);
  node.files = {first.name, first.id, {}, {{place, first.chip, first.id}}, {}};
}

std::vector<std::size_t> select(const std::vector<Label>& ops, const Selection& selection) {
  Flow flow;
  for (const auto& [name, id] : ops) {
    flow.calls.emplace_back().name = name;
    flow.origins.push_back({.likeness = std::hash<std::string>()(name)});
  }
  Stretch stretch = find_stretch(flow, {.execution = selection.execution});
  if (stretch.counts_each_op && selection.execution)
    keep_nth_calls(flow, *selection.execution, stretch.has);
  std::vector<std::size_t> kept;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    if (stretch.has[i] && has_name(selection, ops[i].first) &&
        lets_through(selection.ids, ops[i].second))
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
  const Flow& flow = *set.flow;
  Stretch stretch = find_stretch(flow, selection);
  const bool is_default =
      !selection.start_signpost && !selection.end_signpost && !selection.execution;
  if (is_default && !holds_selected(set, stretch, selection)) stretch = everything(flow);
  // Every trace is analysed unless a stretch is asked for, though only the stretch is added up.
  std::vector<bool> is_listed = (is_default && !set.is_report ? everything(flow) : stretch).has;
  if (stretch.counts_each_op && selection.execution)
    keep_nth_calls(flow, *selection.execution, is_listed);
  OpSet fewer{set.flow,      set.is_report,   {}, {}, set.target, {}, stretch.text,
              stretch.notes, stretch.problems};
  fewer.left_out_ns = stretch.left_out_ns;
  fewer.problems.insert(fewer.problems.end(), set.problems.begin(), set.problems.end());
  fewer.notes.insert(fewer.notes.end(), set.notes.begin(), set.notes.end());
  for (std::size_t i = 0; i < flow.calls.size(); ++i) {
    is_listed[i] = is_listed[i] && lets_through(selection.chips, flow.calls[i].chip);
    if (is_listed[i] && stretch.has[i] && flow.is_on_device(i))
      fewer.taken.push_back(static_cast<std::int64_t>(i));
  }
  if (!selection.chips.empty())
    fewer.taken_text += fmt::format(", on chip {}", fmt::join(selection.chips, ", "));
  fewer.ops = within(set, set.ops, is_listed, selection);
  fewer.unmodelled = within(set, set.unmodelled, is_listed, selection);
  const std::vector<Node>& all = set.ops.empty() ? set.unmodelled : set.ops;
  const std::vector<Label> labels = labels_of(fewer.ops.empty() ? all : fewer.ops);
  const auto is_left_out = [&](const Node& node) {
    return !is_selected(set, node, node.calls, selection);
  };
  fewer.is_selection = !selection.names.empty() || !selection.ids.empty();
  std::erase_if(fewer.ops, is_left_out);
  std::erase_if(fewer.unmodelled, is_left_out);
  if (fewer.ops.empty() && fewer.unmodelled.empty() && !labels.empty()) {
    if (fewer.is_selection || !selection.chips.empty() || selection.execution)
      fail_to_select(labels);
    throw InputError(fmt::format("{} holds no op", stretch.text));
  }
  const auto unnamed =
      std::ranges::count_if(set.ops, [](const Node& one) { return one.files.name.empty(); });
  if (selection.execution && unnamed > 1 && !fewer.ops.empty()) {
    fewer.ops.front().warnings.push_back(
        {"ops-unnamed",
         fmt::format(
             "{} ops have no name, so --execution treats them as repeats of one op and keeps only "
             "one. Select with --id instead, or record the names with `npe capture`",
             unnamed)});
  }
  return fewer;
}

}  // namespace npe::detail::graph
