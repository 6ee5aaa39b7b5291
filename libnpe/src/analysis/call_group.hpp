#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <span>

#include "analysis/load.hpp"
#include "reconstruct/measurements.hpp"
#include "run/common_op.hpp"
#include "trace/mean_trace.hpp"

namespace npe::detail::analysis {

/// Traced calls that may be of one op, sorted into sets that are alike. Each set is reconstructed
/// once, from the mean of its traces. Safe to share between threads.
class CallGroup {
 public:
  /// Reads them all. The loader must outlive it.
  CallGroup(const Loader& loader, std::span<const trace::OpFiles* const> calls, Replay replay,
            const RunOptions& options, const Control& control);

  /// The program of the call at that position, whose `files` these are. Nothing if the call is
  /// better loaded by itself.
  std::optional<npe::Program> program(std::size_t position, const trace::OpFiles& files,
                                      const Control& control);

  /// Of the traces that it reconstructs, as a measure of its memory.
  std::size_t event_count() const { return event_count_; }

 private:
  struct AlikeCalls {
    std::timed_mutex mutex;
    LoadedTrace first;                     // Without its trace.
    std::optional<trace::MeanTrace> mean;  // Until it is reconstructed, or given up.
    std::size_t events = 0;
    std::int64_t calls = 1;
    std::shared_ptr<run::CommonOp> common;
    std::vector<std::vector<Cycle>> mean_times;  // By stream, if details are kept.
  };
  struct Call {
    AlikeCalls* alike = nullptr;  // Null if it could not be read.
    run::OpLabel label;
    Warnings warnings;
    reconstruct::Measurements measured;
  };

  void add(LoadedTrace loaded, Call& call);
  void limit_memory();
  static LoadedTrace take_trace(AlikeCalls& alike);
  void reconstruct(AlikeCalls& alike, const Control& control) const;

  const Loader& loader_;
  Replay replay_;
  RunOptions options_;
  std::vector<Call> calls_;
  std::deque<AlikeCalls> sets_;
  std::size_t event_count_ = 0;
};

}  // namespace npe::detail::analysis
