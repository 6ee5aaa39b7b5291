#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>

#include "analysis/load.hpp"
#include "support/parallel.hpp"

namespace npe::detail::analysis {

class CallGroup;

/// Finds the calls that a traced run repeats, and loads them together. However a call is asked for,
/// it gets the same program. Safe to share between threads.
class RepeatedCalls {
 public:
  /// Only the `peers` are loaded together. They are the `ops` of each call if there are none.
  explicit RepeatedCalls(std::optional<std::vector<graph::Node>> peers = std::nullopt)
      : peers_(std::move(peers)) {}

  /// Nothing for an op that is loaded by itself.
  std::optional<npe::Program> load(const std::vector<graph::Node>& ops, std::size_t index,
                                   const Loader& loader, Replay replay, const RunOptions& options,
                                   const Control& control);

  /// The indices of all ops, with those that are loaded together in one list.
  std::vector<std::vector<std::size_t>> bundles(const std::vector<graph::Node>& ops,
                                                const Control& control);

  /// Runs `work` for each op on threads, and keeps each group in memory just as long as that takes.
  void for_each_op(const std::vector<graph::Node>& ops, const Control& control, const Task& work);

  /// The files of all that are loaded together with any of these ops, in order.
  std::vector<graph::Node> peers_of(const std::vector<graph::Node>& ops,
                                    const std::vector<std::size_t>& indices);
  const std::optional<std::vector<graph::Node>>& peers() const { return peers_; }

 private:
  // A group as it was read with each of the options that were asked for.
  struct Loaded {
    std::timed_mutex mutex;
    std::map<std::tuple<Replay, Model, bool>, std::shared_ptr<CallGroup>> by_options;
  };
  struct Group {
    std::vector<std::size_t> peers;
    std::weak_ptr<Loaded> loaded;
  };
  struct Place {
    Group* group = nullptr;  // Null if the op is in none.
    std::size_t position = 0;
  };

  const std::vector<Place>& places_of(const std::vector<graph::Node>& ops, const Control& control);
  /// The flag tells whether nobody else held it.
  std::pair<std::shared_ptr<Loaded>, bool> hold(Group& group);
  void keep_for_later(std::shared_ptr<Loaded> loaded, std::size_t events);

  std::optional<std::vector<graph::Node>> peers_;
  std::timed_mutex finding_;
  std::optional<std::vector<Place>> places_;  // By op.
  std::deque<Group> groups_;
  std::mutex holding_;
  std::deque<std::pair<std::shared_ptr<Loaded>, std::size_t>> recent_;  // With their events.
  std::size_t recent_events_ = 0;
};

}  // namespace npe::detail::analysis
