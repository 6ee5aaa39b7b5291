#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "engine/event_queue.hpp"
#include "program/program.hpp"

namespace npe::detail::engine {

/// A packet's use of one link or mux, from taking a slot until the far end is done with it.
struct Passage {
  program::StepRef step;
  program::Transfer call;
  std::uint32_t leg = 0;  ///< The one that ends at the receiver.
  // Each id is known only to the chip that has the channel or the router.
  std::uint32_t channel = 0;
  std::uint32_t sender = 0;
  std::uint32_t receiver = 0;  ///< A mux is its own sender.
  int writes_left = 0;
  bool is_from_worker = false;
  bool awaits_increment = false;
};

/// An event for another chip: a packet's arrival, or a credit for it.
struct Letter {
  Cycle time = 0;
  EventKind kind = EventKind::ethernet_arrival;
  Passage passage;
};

/// Carries letters between chips that are simulated in rounds. What is posted in one round is
/// collected in the next, so no two threads ever touch one box.
class EthernetPost {
 public:
  explicit EthernetPost(const program::Program& program) : neighbours_(program.chips.size()) {
    const auto join = [&](device::TileId from, device::TileId to) {
      std::vector<std::uint32_t>& known = neighbours_[program.device().chip_index(to)];
      const std::uint32_t chip = program.device().chip_index(from);
      if (std::ranges::count(known, chip) == 0) known.push_back(chip);
    };
    for (const std::vector<program::Leg>& route : program.routes) {
      for (const program::Leg& leg : route) {
        if (leg.crossing == 0) continue;
        join(leg.from, leg.to);
        join(leg.to, leg.from);
      }
    }
    for (auto& boxes : boxes_) {
      for (const auto& senders : neighbours_) boxes.emplace_back(senders.size());
    }
  }

  void post(std::uint32_t from_chip, std::uint32_t to_chip, const Letter& letter) {
    const std::vector<std::uint32_t>& senders = neighbours_[to_chip];
    const auto place = std::ranges::find(senders, from_chip) - senders.begin();
    boxes_[side_][to_chip][place].letters.push_back(letter);
  }

  template <class Visit>
  void collect(std::uint32_t chip, const Visit& visit) {
    for (Box& box : boxes_[1 - side_][chip]) {
      if (box.letters.empty()) continue;
      std::ranges::for_each(box.letters, visit);
      box.letters.clear();
    }
  }

  void next_round() { side_ = 1 - side_; }

 private:
  struct alignas(64) Box {
    std::vector<Letter> letters;
  };

  std::vector<std::vector<std::uint32_t>> neighbours_;  // By chip.
  std::array<std::vector<std::vector<Box>>, 2> boxes_;  // By side, receiver and neighbour.
  std::size_t side_ = 0;
};

}  // namespace npe::detail::engine
