#pragma once

#include <cstdint>
#include <vector>

// What lets a program be written with fewer rounds of its loops. program/sampling.hpp uses it.
namespace npe::detail::program {

/// A loop that processors run side by side, each with its own number of rounds.
class Loop {
 public:
  Loop(std::int64_t most_rounds, std::int64_t limit) : most_rounds_(most_rounds), limit_(limit) {}

  /// How many of a processor's `own` rounds are written.
  std::int64_t rounds(std::int64_t own) const;
  /// Whether that is fewer than all.
  bool is_cut() const { return limit_ < most_rounds_; }
  template <class Body>
  void run(std::int64_t own, const Body& body) const {
    for (std::int64_t round = 0, end = rounds(own); round < end; ++round) body(round);
  }

 private:
  std::int64_t most_rounds_;
  std::int64_t limit_;
};

/// The loops of one writing of a program.
struct LoopNest {
  /// A loop within `depth` others, whose busiest processor runs `most_rounds`.
  Loop loop(std::int64_t most_rounds, std::size_t depth);

  std::vector<std::int64_t> limits;            ///< By depth. Deeper loops run all their rounds.
  bool keeps_output = true;                    ///< False in a sample that only times an inner loop.
  std::vector<std::int64_t> all_rounds = {1};  ///< By depth, on the busiest processor.
  bool settles = true;                         ///< Whether its first rounds are like the rest.
};

}  // namespace npe::detail::program
