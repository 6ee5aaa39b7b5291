#pragma once

#include <deque>
#include <functional>
#include <map>

#include "engine/flit_network.hpp"
#include "npe/network.hpp"
#include "program/assembler.hpp"

namespace npe::detail::engine {

/// What an npe::Network holds: the flit network, with a caller in place of the processors.
class Stepper {
 public:
  Stepper(const device::Device& device, Model model);

  /// `call` adds the transfer to a kernel, which checks it as it would a program's.
  void inject(Cycle time, Core core, std::uint64_t tag, const TransferOptions& options,
              const std::function<void(Kernel&)>& call);
  /// To `limit`, or with kNever to the next completion.
  void advance(Cycle limit, const Control& control);

  Cycle now() const { return shared_.queue.now(); }
  std::int64_t in_flight() const { return in_flight_; }

  std::function<void(const Completion&)> callback;
  std::deque<Completion> completions;

 private:
  // A core's commands on one NoC.
  struct Issuer {
    Kernel kernel;
    Cycle latest = 0;
    Cycle earliest = 0;  // Nothing may come between linked multicasts.
    bool holds_tree = false;
  };

  void run_cycle(Cycle time);
  void deliver();
  void check_not_held_up();

  program::Assembler assembler_;
  SharedState shared_;
  FlitNetwork network_;
  std::map<std::tuple<int, int, Noc>, Issuer> issuers_;
  std::vector<std::uint64_t> tags_;  // By flight.
  std::int64_t in_flight_ = 0;
  std::int64_t completed_ = 0;
  Cycle last_activity_ = 0;  // Of an injection, or of a delivery seen by check_not_held_up().
  std::int64_t delivered_flits_ = 0;
  bool is_advancing_ = false;
};

}  // namespace npe::detail::engine
