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

/// An op of up to this much work is simulated whole. That takes about half a second.
constexpr double kWholeOpWork = 120'000;
constexpr double kFirstSampleWork = 20'000;
/// For a rough time, an op of more than this is sampled already.
constexpr double kRoughWholeWork = 30'000;
constexpr double kRoughSampleWork = 12'000;

/// How much a program's samples may take to simulate, in transfers of a tile.
struct Budget {
  double whole_work = 0;   ///< A program of up to this much is not sampled.
  double sample_work = 0;  ///< But each loop that is cut keeps a few rounds.
  int doublings = 0;       ///< Of those rounds.
};

/// The program that `write` gives: whole, or in samples, the longest first, with a warning.
std::vector<Sample> sample(const std::function<Program(LoopNest&)>& write, Budget budget,
                           Warnings& warnings);

/// The same for a program whose loops are rolled steps.
std::vector<Sample> sample(const Program& rolled, Budget budget, Warnings& warnings);

/// About the time that simulating takes, in transfers of a tile.
double work_of(const Program& program);

/// Ever longer samples follow each other, until their times agree well enough for their length, or
/// the program is whole. `time_at` is given a budget, and returns that time and the samples' work;
/// no work means that no longer ones are needed. The last call's result is the one to use.
void settle(const std::function<std::pair<double, double>(Budget)>& time_at);

}  // namespace npe::detail::program
