#pragma once

#include <cstdint>
#include <random>
#include <unordered_map>
#include <vector>

#include "engine/shared_state.hpp"

namespace npe::detail::engine {

/// Multicast path reservation: a sender gets its whole tree or nothing, and after a refusal tries
/// again with randomised exponential backoff.
class Reservations {
 public:
  explicit Reservations(const SharedState& shared) : shared_(shared) {}

  struct Answer {
    bool granted = false;
    Cycle cycles = 0;  ///< Until the data may go, or until the next attempt.
  };

  /// `sender` identifies an NIU. One that still holds this tree is granted it at once.
  Answer request(std::uint32_t sender, std::uint32_t flow, Cycle time);
  /// The release follows the tail, which leaves at `time`, down the tree at the pace of a request.
  void release(std::uint32_t sender, Cycle time);

 private:
  struct Sender {  // NOLINT(bugprone-random-generator-seed): runs must repeat.
    std::uint32_t held_flow = program::kNone;
    int refusals = 0;
    std::minstd_rand random;
  };

  struct Claim {
    std::uint32_t sender = program::kNone;
    Cycle until = 0;
  };

  const SharedState& shared_;
  std::vector<Claim> claims_;  // By link.
  std::unordered_map<std::uint32_t, Sender> senders_;
};

}  // namespace npe::detail::engine
