#pragma once

#include <cstdint>
#include <vector>

#include "engine/engine.hpp"
#include "engine/sharing.hpp"

namespace npe::detail::engine {

/// Counts a chip's finished transfers per flow, and spreads the totals over links and DRAM channels
/// once, at the end. Moving a unit therefore costs no counting.
class TrafficCounter {
 public:
  TrafficCounter(SharedState& shared, Outcome& outcome, const EngineOptions& options)
      : shared_(shared),
        outcome_(outcome),
        users_{&shared.flows, {}, {}},
        count_traffic_(options.count_traffic) {}

  /// A list that grows by doubling would take up to three times the memory.
  void reserve(std::span<const std::uint32_t> processors);
  void add(const Flight& transfer, Cycle completed);
  Cycle window_cycles() const { return window_cycles_; }
  const FlowUsers& users() const { return users_; }
  std::size_t record_count() const { return records_.size(); }
  /// Adds its lists to those of the outcome, whose windows must be no shorter than its own.
  /// Returns the outcome's id of its first flow.
  std::uint32_t close();

 private:
  struct Totals {
    std::int64_t bytes = 0;
    std::int64_t flits = 0;
    std::int64_t control_flits = 0;  // Requests, or acknowledgements from each target.
    // Flits weighted by how much longer than on an idle chip they took: while in the network, and
    // with the queue at their source too.
    double offered_in_network = 0;
    double offered_at_source = 0;
  };

  void add_to_windows(const Flight& flight, Cycle stream_cycles);
  void lengthen_windows(Cycle least_cycles);
  void spread(const Flow& flow, const Totals& totals);

  SharedState& shared_;
  Outcome& outcome_;
  FlowUsers users_;
  bool count_traffic_;
  ReusedVector<Totals> totals_;  // By flow, as is the next.
  std::vector<FlitsByWindow> flow_flits_;
  Cycle window_cycles_ = 1;
  Stall last_transfer_;
  std::vector<Cycle> delays_;
  std::vector<TransferRecord> records_;
};

}  // namespace npe::detail::engine
