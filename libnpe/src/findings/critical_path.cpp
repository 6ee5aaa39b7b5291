#include "findings/critical_path.hpp"

#include <algorithm>
#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/dag_shortest_paths.hpp>

// The graph has a vertex for the end of each step at which processors meet: one that blocked, one
// that released another, and each processor's last. An edge is the least time between two of them.
namespace npe::detail {
namespace {

struct Edge {
  Cycle negated_cycles = 0;  // The shortest path is then the longest.
};
using Graph = boost::compressed_sparse_row_graph<boost::directedS, boost::no_property, Edge>;

class PathFinder {
 public:
  explicit PathFinder(const Run& run) : run_(run) {}

  std::vector<PathLeg> find() {
    const auto& records = run_.outcome.transfers;
    const auto last_transfer = std::ranges::max_element(records, {}, &TransferRecord::completed);
    if (last_transfer != records.end())
      steps_.push_back({last_transfer->processor, last_transfer->step});
    add_meeting_points();
    for (std::size_t vertex = 0; vertex < steps_.size(); ++vertex) add_edges_to(vertex);
    if (last_transfer != records.end()) {
      const StepRef step{last_transfer->processor, last_transfer->step};
      add_edge(vertex_of(step), sink(), last_transfer->completed - end_of(step));
    }

    const Graph graph(boost::edges_are_unsorted_multi_pass, ends_.begin(), ends_.end(),
                      edges_.begin(), sink() + 1);
    std::vector<std::size_t> before(sink() + 1);
    std::vector<Cycle> distances(sink() + 1);
    boost::dag_shortest_paths(graph, source(),
                              boost::weight_map(boost::get(&Edge::negated_cycles, graph))
                                  .distance_map(distances.data())
                                  .predecessor_map(before.data()));
    return legs_along(before);
  }

 private:
  std::size_t source() const { return steps_.size(); }
  std::size_t sink() const { return steps_.size() + 1; }
  std::size_t vertex_of(StepRef step) const {
    return std::ranges::lower_bound(steps_, step) - steps_.begin();
  }
  const StepTimes& times_of(StepRef step) const {
    return run_.outcome.processors[step.processor].step_times[step.step];
  }
  Cycle end_of(StepRef step) const { return times_of(step).left; }
  Cycle called_at(StepRef step) const {
    return times_of(step).entered +
           run_.program.processors[step.processor].steps[step.step].call_cycles;
  }
  bool blocked(StepRef step) const { return end_of(step) > called_at(step); }
  StepRef releaser_of(StepRef step) const {
    return run_.outcome.processors[step.processor].releasers[step.step];
  }

  void add_meeting_points() {
    for (std::uint32_t processor = 0; processor < run_.program.processors.size(); ++processor) {
      const auto count =
          static_cast<std::uint32_t>(run_.program.processors[processor].steps.size());
      for (StepRef step{processor, 0}; step.step < count; ++step.step) {
        if (blocked(step)) steps_.insert(steps_.end(), {step, releaser_of(step)});
      }
      steps_.push_back({processor, count - 1});
    }
    std::ranges::sort(steps_);
    steps_.erase(std::ranges::unique(steps_).begin(), steps_.end());
  }

  void add_edge(std::size_t from, std::size_t to, Cycle cycles) {
    ends_.emplace_back(from, to);
    edges_.push_back({-cycles});
  }

  void add_edges_to(std::size_t vertex) {
    const StepRef step = steps_[vertex];
    if (vertex > 0 && steps_[vertex - 1].processor == step.processor) {
      add_edge(vertex - 1, vertex, called_at(step) - end_of(steps_[vertex - 1]));
    } else {
      add_edge(source(), vertex, called_at(step));
    }
    if (blocked(step))
      add_edge(vertex_of(releaser_of(step)), vertex, end_of(step) - end_of(releaser_of(step)));
    if (step.step + 1 == run_.program.processors[step.processor].steps.size())
      add_edge(vertex, sink(), 0);
  }

  std::vector<PathLeg> legs_along(const std::vector<std::size_t>& before) const {
    const StepRef last = steps_[before[sink()]];
    std::vector<PathLeg> legs{{last, last, true, end_of(last), run_.outcome.end}};
    for (std::size_t vertex = before[sink()]; vertex != source(); vertex = before[vertex]) {
      const bool is_first = before[vertex] == source();
      const StepRef from = is_first ? StepRef() : steps_[before[vertex]];
      legs.push_back({from, steps_[vertex], blocked(steps_[vertex]), is_first ? 0 : end_of(from),
                      end_of(steps_[vertex])});
    }
    std::erase_if(legs, [](const PathLeg& leg) { return leg.start == leg.end; });
    std::ranges::reverse(legs);
    return legs;
  }

  const Run& run_;
  std::vector<StepRef> steps_;  // By vertex.
  std::vector<std::pair<std::size_t, std::size_t>> ends_;
  std::vector<Edge> edges_;
};

}  // namespace

std::vector<PathLeg> find_critical_path(const Run& run) {
  return run.program.processors.empty() ? std::vector<PathLeg>() : PathFinder(run).find();
}

}  // namespace npe::detail
