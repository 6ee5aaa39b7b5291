#pragma once

#include <map>
#include <set>

#include "whatif/edited_steps.hpp"

// Changes that move transfers. Reads only ever move earlier and writes later, so no write can
// overtake its data. A read takes its room in a queue along, and a write holds back its barrier and
// its pops. The queues grow by what is then in transit, so whatever finished before still does.
namespace npe::detail::whatif {

/// Reserves that no push and no read follows. They wait for the consumer to finish, not for room,
/// and must go on doing so when the queue grows. Gives each processor's first, by queue.
std::multimap<std::uint32_t, program::StepRef> find_drains(const program::Program& program);

class Reorderer {
 public:
  /// The steps' barriers must be named.
  Reorderer(program::Program& program, const std::set<std::uint32_t>& drained_queues,
            EditedSteps& steps)
      : program_(program), drained_queues_(drained_queues), steps_(steps) {}

  void merge(int factor);
  void read_ahead(int reads_in_flight);
  bool has_moved_any() const { return has_moved_any_; }

 private:
  using Places = std::vector<std::size_t>;  // By step: the step beside which it is to stand.

  bool stops_writes(const program::Step& step) const;
  Places same_places() const;
  void move_steps(Places places);
  void grow_queues(const Places& places);

  program::Program& program_;
  const std::set<std::uint32_t>& drained_queues_;
  EditedSteps& steps_;
  bool has_moved_any_ = false;
};

}  // namespace npe::detail::whatif
