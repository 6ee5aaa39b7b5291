#pragma once

#include <cstdint>
#include <random>
#include <unordered_map>
#include <vector>

#include "engine/shared_state.hpp"

// Multicast path reservation. A request goes down the tree at the pace of a flit, and claims each
// router's ways out as it comes to them. The answer returns at the pace of a credit. So rivals that
// start together can each hold a piece of the other's tree, and both be refused.
//
// A refusal frees those pieces on its way back, and the sender waits for a random time in a window
// that doubles with each refusal. A sender that has just had its turn asks again at once, and so
// nearly always keeps the tree until it is done.

namespace npe::detail::engine {

class Reservations {
 public:
  explicit Reservations(const SharedState& shared) : shared_(shared) {}

  struct Answer {
    bool granted = false;
    Cycle cycles = 0;  ///< Until the data may go, or until the sender must ask again.
  };

  /// Starts or continues a request. `sender` identifies an NIU. One that still holds this tree is
  /// granted it at once.
  Answer request(std::uint32_t sender, std::uint32_t flow, Cycle time);
  /// The release follows the tail, which leaves at `time`, down the tree.
  void release(std::uint32_t sender, Cycle time) { release(senders_[sender], time); }
  /// Of all senders together.
  Cycle backoff_cycles() const { return backoff_cycles_; }

 private:
  // A link's multicast channel on one side of the dateline.
  struct Channel {
    int hops = 0;  // From the sender to the router that grants it.
    std::uint32_t id = 0;
  };

  struct Sender {  // NOLINT(bugprone-random-generator-seed): runs must repeat.
    std::uint32_t flow = program::kNone;  // Whose tree it holds or asks for.
    const std::vector<Channel>* tree = nullptr;
    std::size_t claimed = 0;  // Of that tree's channels.
    int refusals = 0;
    std::minstd_rand random;
  };

  const std::vector<Channel>& channels_of(std::uint32_t flow);
  Answer claim_at_next_routers(Sender& sender, Cycle time);
  Cycle back_off(Sender& sender);
  void release(Sender& sender, Cycle time);

  const SharedState& shared_;
  Cycle hop_cycles_ = device::whole_cycles(shared_.constants.hop_cycles);
  Cycle credit_cycles_ = device::whole_cycles(shared_.constants.credit_cycles);
  Cycle setup_cycles_ = device::whole_cycles(shared_.constants.multicast_setup_cycles);
  // Of those, before the request leaves. It follows the last packet's tail as a flit would.
  Cycle start_cycles_ = std::min<Cycle>(1, setup_cycles_);
  std::vector<Cycle> claimed_until_;                               // By channel.
  std::unordered_map<std::uint32_t, std::vector<Channel>> trees_;  // By flow, the nearest first.
  std::unordered_map<std::uint32_t, Sender> senders_;
  Cycle backoff_cycles_ = 0;
};

}  // namespace npe::detail::engine
