#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "npe/change.hpp"
#include "npe/device.hpp"
#include "npe/op.hpp"
#include "npe/result.hpp"

// The pipeline of values:
//
//   read_trace -> Trace -> reconstruct -> Program -> apply(Change) -> Program -> simulate -> Run
//                    Op -> lower -------^
//
// Each value is immutable, cheap to copy and safe to share between threads. A program remembers
// its runs, so asking again simulates nothing. data() is for the library's own use.

namespace npe {
namespace detail {
namespace engine {
struct Outcome;
}
namespace run {
struct LoadedOp;
}
namespace analysis {
struct LoadedTrace;
}
}  // namespace detail

/// One op's records on all its chips, normalised once.
class Trace {
 public:
  explicit Trace(std::shared_ptr<const detail::analysis::LoadedTrace> data)
      : data_(std::move(data)) {}

  const std::string& name() const;
  std::int64_t event_count() const;
  /// What the profiler lost or distorted.
  std::vector<Warning> warnings() const;
  const detail::analysis::LoadedTrace& data() const { return *data_; }

 private:
  std::shared_ptr<const detail::analysis::LoadedTrace> data_;
};

/// A write, multicast or send, and the latest read of its core that it has to wait for. Both are
/// indices into OpResult::transfers.
struct CarriedRead {
  std::int64_t write = 0;
  std::int64_t read = 0;
  NPE_FIELDS(write, read)
};

/// What each processor of a device computes, issues, waits for and signals.
class Program {
 public:
  explicit Program(std::shared_ptr<const detail::run::LoadedOp> data) : data_(std::move(data)) {}

  const std::string& name() const;
  /// The program before any change, if this one comes from apply().
  std::optional<Program> baseline() const;
  /// The ttnn call that it models, if any, with the changes.
  std::optional<Op> op() const;
  /// Which write carries which read's data, as barriers and queues order them.
  std::vector<CarriedRead> carried_reads() const;
  const detail::run::LoadedOp& data() const { return *data_; }

 private:
  std::shared_ptr<const detail::run::LoadedOp> data_;
};

/// The times and counters of one simulation.
class Run {
 public:
  Run(Program program, std::shared_ptr<const detail::engine::Outcome> data)
      : program_(std::move(program)), data_(std::move(data)) {}

  const Program& program() const { return program_; }
  Cycle predicted_cycles() const;
  const detail::engine::Outcome& data() const { return *data_; }

 private:
  Program program_;
  std::shared_ptr<const detail::engine::Outcome> data_;
};

struct ReadOptions {
  /// By default from the side files, else from the coordinates.
  std::optional<Device> device = std::nullopt;
  /// The true size of transfers that the profiler capped at 8160 bytes; 0 if unknown.
  std::uint32_t saturated_bytes = 0;
  /// For op models, as `npe calibrate` writes them. By default the built-in ones.
  std::optional<std::filesystem::path> kernel_costs = std::nullopt;
  /// The ops report of a traced run. By default the one that lies beside its traces, if any.
  std::optional<std::filesystem::path> ops_csv = std::nullopt;
  /// Whose kernels op models have, such as "0.65". By default the one that a report shows, else the
  /// newest.
  std::optional<std::string> ttnn_release = std::nullopt;
  /// The decode position, for ops that read it from a tensor. It outranks the values in a graph.
  std::optional<std::int64_t> position = std::nullopt;
};

struct RunOptions {
  Model model = Model::fast;
  /// Keep the time of each step and transfer, at about 100 bytes each. Without them, listing the
  /// transfers or writing a timeline simulates again.
  bool keep_details = true;
  NPE_FIELDS(model, keep_details)
};

/// `path` is a trace file, or a folder with one op's traces.
Trace read_trace(const std::filesystem::path& path, const ReadOptions& options = {},
                 const Control& control = {});

/// Makes up for what a trace does not record. That takes a simulation, which the program keeps.
Program reconstruct(const Trace& trace, Replay replay = Replay::closed,
                    const RunOptions& options = {}, const Control& control = {});

/// What ttnn's kernels would do. Throws InputError if the op has no model, or does not fit in L1.
Program lower(const Op& op);

/// One op from a trace, a workload, a program file, an op file or an ops report.
Program load(const std::filesystem::path& path, const ReadOptions& options = {},
             const Control& control = {});

/// The changed program. No write overtakes its data, and a program that finished still does.
Program apply(const Program& program, const Change& change);

/// Throws SimulationError, naming who waits on what, if the program can never finish.
Run simulate(const Program& program, const RunOptions& options = {}, const Control& control = {});

/// The time of a program with long rolled loops, from a few simulations in which they run fewer
/// rounds. That of a short program is exact.
Cycle extrapolated_cycles(const Program& program, Model model = Model::fast,
                          const Control& control = {});

/// All of an op's figures, with its bottleneck and, after a change, its gain. The findings and the
/// transfers have their own functions.
OpResult statistics(const Run& run, const Control& control = {});

/// In program order.
std::vector<TransferResult> transfers(const Run& run, const Control& control = {});

/// The critical path and, with `advise`, the best of about a dozen changes, each simulated.
Findings findings(const Run& run, bool advise = true, const Control& control = {});

struct SearchOptions {
  std::uint32_t seed = 0;
  double budget_seconds = 10;
  std::int64_t tries = 200;
  bool move = true;
  bool change_noc = true;
  NPE_FIELDS(seed, budget_seconds, tries, move, change_noc)
};

struct Optimum {
  std::vector<Change> changes;  ///< Empty if nothing beat the program as it is.
  std::int64_t tries = 0;
};

/// Searches each processor's NoC and each core's place. The same seed and number of tries give the
/// same result.
Optimum optimize(const Run& run, const SearchOptions& options = {}, const Control& control = {});

struct TuneOptions {
  bool change_layouts = true;  ///< Also try its tensors in other memories, and in shards.
  std::int64_t tries = 24;     ///< Simulations, at most.
  bool lower_precision = false;
  std::int64_t listed = INT64_MAX;  ///< Besides the best in place. 0: those timed exactly anyway.
  NPE_FIELDS(change_layouts, tries, lower_precision, listed)
};

/// The changes to a ttnn op's configs and memory layouts that the search simulated, the fastest
/// first. An empty change stands for the op as it is.
std::vector<std::pair<Change, Run>> tune(const Program& program, const TuneOptions& options = {},
                                         const Control& control = {});

struct TimelineOptions {
  bool compress = false;
  /// Doubled until the op has at most `most_steps`, since a browser must hold the whole file.
  Cycle step_cycles = 32;
  std::int64_t most_steps = 10'000;
  /// Per-link demand in bytes per cycle, as tt-npe writes it; ttnn-visualizer expects percent.
  bool demand_in_bytes = false;
  /// The format of ttnn-visualizer 0.32, for one chip.
  bool legacy = false;
  /// If not 0, an op with more steps is also written in pieces of this many.
  std::int64_t split_steps = 0;
  NPE_FIELDS(compress, step_cycles, most_steps, demand_in_bytes, legacy, split_steps)
};

/// For ttnn-visualizer.
void write_timeline(const Run& run, const std::filesystem::path& file,
                    const TimelineOptions& options = {}, const Control& control = {});

enum class Dialect : std::uint8_t {
  complete,  ///< Every transfer with its true size, and every barrier and semaphore.
  current,   ///< As ttnn 0.81's profiler: no waits or increments, capped sizes, and a device log.
};

/// Simulates the program, and writes it as the profiler would: a synthetic trace per chip, and the
/// side files.
void save_trace(const Program& program, const std::filesystem::path& folder, std::int64_t op_id = 1,
                Dialect dialect = Dialect::complete, const Control& control = {});

}  // namespace npe
