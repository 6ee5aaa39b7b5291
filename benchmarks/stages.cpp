// Prints the seconds that each stage takes over a folder of traces, on one thread, as JSON.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <simdjson.h>

#include <chrono>
#include <cstdio>
#include <exception>
#include <span>

#include "analysis/load.hpp"

namespace npe::detail {
namespace {

class Stopwatch {
 public:
  // Charges the time since the last call to `stage`.
  void lap(std::string_view stage) {
    const auto now = std::chrono::steady_clock::now();
    auto known = std::ranges::find(totals_, stage, &Total::first);
    if (known == totals_.end()) known = totals_.insert(known, {stage, 0});
    known->second += std::chrono::duration<double>(now - std::exchange(last_, now)).count();
  }

  void restart() { last_ = std::chrono::steady_clock::now(); }

  void print() const {
    std::vector<std::string> members;
    members.reserve(totals_.size());
    for (const auto& [stage, seconds] : totals_)
      members.push_back(fmt::format(R"("{}": {:.5f})", stage, seconds));
    fmt::print("{{{}}}\n", fmt::join(members, ", "));
  }

 private:
  using Total = std::pair<std::string_view, double>;
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
  std::vector<Total> totals_;
};

// The least that any reader must do: step over each record, with the bytes already in memory.
void pass_over(const std::filesystem::path& file, Stopwatch& watch) {
  const simdjson::padded_string text = simdjson::padded_string::load(file.string());
  simdjson::ondemand::parser parser;
  for (int pass = 0; pass < 2; ++pass) {
    watch.restart();  // The first pass also pays for the parser's memory.
    simdjson::ondemand::document document = parser.iterate(text);
    if (document.count_elements().value() == 0) throw InputError("the trace is empty");
  }
  watch.lap("floor");
}

void time_stages(const trace::RunFolder& run) {
  const analysis::Loader loader(run.folder, {});
  Stopwatch watch;
  for (const trace::OpFiles& op : run.ops) {
    for (const trace::OpFile& file : op.files) pass_over(file.path, watch);
    watch.restart();
    analysis::LoadedTrace trace = loader.read_trace(op, {1});
    watch.lap("read");
    // Reconstructing ends with the op's simulation.
    const RunOptions options{.keep_details = false};
    const npe::Run simulated = npe::simulate(
        analysis::reconstruct_op(std::move(trace), Replay::closed, options, {1}), options);
    watch.lap("simulate");
    simulated.program().data().free_ends(simulated.data(), {1});
    watch.lap("uncongested");
    to_json({{statistics(simulated, {1})}, {}});
    watch.lap("results");
  }
  watch.print();
}

}  // namespace
}  // namespace npe::detail

int main(int count, char** words) try {
  const std::span arguments(words, count);
  if (arguments.size() != 2) throw npe::InputError("usage: npe_stages FOLDER");
  npe::detail::time_stages(npe::detail::trace::find_ops(arguments[1]));
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
