#pragma once

#include <functional>
#include <vector>

#include "program/program.hpp"
#include "support/warnings.hpp"

// A long program is timed from a few short ones, in which its loops run fewer rounds. In a steady
// state, its time is linear in the rounds of each loop.
namespace npe::detail::program {

/// A loop that processors run side by side, each with its own number of rounds.
class Loop {
 public:
  Loop(std::int64_t most_rounds, std::int64_t limit) : most_rounds_(most_rounds), limit_(limit) {}

  /// How many of a processor's `own` rounds are written.
  std::int64_t rounds(std::int64_t own) const;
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

/// Any figure of the whole program is the samples' weighted sum.
struct Sample {
  double weight = 1;
  Program program;
};

/// The program that `write` gives: whole if simulating it takes about `work`, in transfers of a
/// tile, and otherwise in samples, the longest first, with a warning.
std::vector<Sample> sample(const std::function<Program(LoopNest&)>& write, double work,
                           Warnings& warnings);

/// The same for a program whose loops are rolled steps.
std::vector<Sample> sample(const Program& rolled, double work, Warnings& warnings);

}  // namespace npe::detail::program
