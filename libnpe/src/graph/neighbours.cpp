#include <map>

#include "graph/op_set.hpp"
#include "ops/op.hpp"
#include "trace/overlaps.hpp"

namespace npe::detail::graph {
namespace {

// A call with a model, on its chip's clock.
struct Stay {
  std::int64_t call = 0;
  std::size_t node = 0;
  double start_ns = 0;
  double end_ns = 0;
};

// By call: the nodes of the calls beside it, and how much later they started.
using Company = std::map<std::int64_t, std::vector<std::pair<std::size_t, double>>>;

// A core runs one program at a time, whatever the gaps say.
bool ran_together(const OpSet& set, const Stay& one, const Stay& other) {
  const auto cores_of = [&](const Stay& stay) {
    const std::optional<OpFacts>& facts = set.ops[stay.node].facts;
    return facts ? facts->cores.value_or(1) : 1;
  };
  const std::optional<npe::Op>& op = set.ops[one.node].op;
  const double both_ns =
      std::min(one.end_ns, other.end_ns) - std::max(one.start_ns, other.start_ns);
  const double shorter_ns = std::min(one.end_ns - one.start_ns, other.end_ns - other.start_ns);
  return op && both_ns > threshold::kLeastOverlapShare * shorter_ns &&
         cores_of(one) + cores_of(other) <= std::ssize(op->data().device.worker_columns()) *
                                                std::ssize(op->data().device.worker_rows());
}

// A gap is counted from the end of the call before, and is negative if the two overlap.
Company company_of(const OpSet& set) {
  const Flow& flow = *set.flow;
  std::vector<std::optional<std::size_t>> node_of(flow.calls.size());
  for (std::size_t node = 0; node < set.ops.size(); ++node) {
    for (const std::int64_t call : set.ops[node].calls) node_of[call] = node;
  }
  Company company;
  std::vector<double> ends_ns(flow.calls.size());
  std::map<int, std::vector<Stay>> running_by_chip;
  for (std::int64_t index = 0; index < std::ssize(flow.calls); ++index) {
    if (!flow.is_on_device(index)) continue;
    const Call& call = flow.calls[index];
    const std::int64_t previous = flow.origins[index].previous;
    std::vector<Stay>& running = running_by_chip[call.chip];
    if (previous < 0 || !call.gap_ns) running.clear();
    const double start_ns = previous < 0 ? 0 : ends_ns[previous] + call.gap_ns.value_or(0);
    ends_ns[index] = start_ns + call.kernel_ns.value_or(0);
    std::erase_if(running, [&](const Stay& stay) { return stay.end_ns <= start_ns; });
    const std::optional<std::size_t> node = node_of[index];
    if (!node) continue;
    const Stay own{index, *node, start_ns, ends_ns[index]};
    for (const Stay& other : running) {
      if (!ran_together(set, own, other)) continue;
      company[own.call].emplace_back(other.node, other.start_ns - own.start_ns);
      company[other.call].emplace_back(own.node, own.start_ns - other.start_ns);
    }
    if (running.size() < threshold::kMostNeighbours) running.push_back(own);
  }
  return company;
}

void part_by_company(OpSet& set) {
  Company company = company_of(set);
  if (company.empty()) return;
  std::vector<Node> parts;
  for (const Node& node : set.ops) {
    std::map<std::vector<std::size_t>, std::size_t> part_beside;
    for (const std::int64_t call : node.calls) {
      std::vector<std::size_t> others;
      for (const auto& [other, start_ns] : company[call]) others.push_back(other);
      const auto [entry, is_new] = part_beside.try_emplace(others, parts.size());
      if (is_new) {
        parts.emplace_back(node).calls.clear();
        for (const auto& [other, start_ns] : company[call])
          parts.back().neighbours.push_back({set.ops[other].files, set.ops[other].op, start_ns});
      }
      parts[entry->second].calls.push_back(call);
    }
  }
  for (Node& part : parts) set.label(part);
  std::ranges::stable_sort(parts, {}, [](const Node& part) { return part.calls.front(); });
  set.ops = std::move(parts);
}

}  // namespace

void find_neighbours(OpSet& set) {
  if (set.is_report) return part_by_company(set);
  std::vector<const trace::OpFiles*> files;
  files.reserve(set.ops.size());
  for (const Node& node : set.ops) files.push_back(&node.files);
  const auto overlaps = trace::find_possible_overlaps(files);
  for (std::size_t i = 0; i < overlaps.size(); ++i) {
    for (const std::size_t other : overlaps[i]) set.ops[i].neighbours.push_back({*files[other]});
  }
}

}  // namespace npe::detail::graph
