#pragma once

#include <functional>
#include <vector>

#include "program/loop_nest.hpp"
#include "program/program.hpp"
#include "support/warnings.hpp"

// A long program is timed from a few short ones, in which its loops run fewer rounds. In a steady
// state, its time is linear in the rounds of each loop.
namespace npe::detail::program {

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
