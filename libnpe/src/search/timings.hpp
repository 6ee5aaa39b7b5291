#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <unordered_map>

#include "ops/op.hpp"
#include "search/guess.hpp"

namespace npe::detail::search {

/// One device op of a call, as the ledger of L1 sees it.
struct Stage {
  std::int64_t output_bytes = 0;  ///< Of what the next stage reads. 0 for the call's own outputs.
  std::int64_t buffer_bytes = 0;
  bool is_move = false;  ///< Its input is freed first.
};

/// What is known of one way to make a call. It begins as a guess, and is simulated only if the
/// search comes to choose it.
struct Timing {
  std::optional<npe::Op> op;
  Change change;           ///< That led to it.
  std::string family;      ///< Guesses of one family are off by much the same.
  std::string device_ops;  ///< Equal for calls that launch the same.
  double guess_ns = 0;
  std::optional<double> time_ns;
  std::vector<Stage> stages;
  bool is_refused = false;
  bool is_rough = false;  ///< Its time is from short samples.
  double handicap = 1;    ///< Of a rough time, against a rival that is known exactly.

  bool is_open() const { return !time_ns && !is_refused; }
};

/// Gives an estimate of each timing's whole op.
using Simulator =
    std::function<std::vector<Estimate>(const std::vector<Timing*>&, bool may_be_rough)>;
using DeviceOpEstimator =
    std::function<std::vector<Estimate>(const std::vector<npe::Op>&, bool may_be_rough)>;

// The shares of a search's time that its first stages take, roughly.
constexpr double kProgressAfterTiming = 0.25;
constexpr double kProgressAfterListing = 0.45;

/// For a part whose own progress says nothing of the whole. It can still be stopped.
inline Control without_progress(const Control& control) {
  return {control.jobs, [control](double /*share*/) { control.report(); }};
}

/// On threads, and remembered by each op's target.
DeviceOpEstimator local_estimator(Model model, const Control& control);
/// A call takes the sum of its device ops.
Simulator by_device_ops(DeviceOpEstimator estimator);

/// All the timings of a search, one for each distinct call.
class Timings {
 public:
  explicit Timings(Simulator simulator) : simulator_(std::move(simulator)) {}

  /// Of the op with the candidate's change. Null if ttnn would refuse that, or if its model has a
  /// hole that the op's own has not. Safe to call on several threads.
  Timing* guessed(const npe::Op& op, const ops::Candidate& candidate, bool may_be_unchecked);
  /// Of a device op as it stands, which has no guess.
  Timing& of(const npe::Op& op);
  /// Those that are still open, or rough where they may not be.
  void simulate(std::vector<Timing*> batch, bool may_be_rough = false);
  /// Of a device op. Throws as guess_of() does.
  Guess remembered_guess(const ops::DeviceOp& op);

 private:
  Simulator simulator_;
  std::mutex mutex_;
  std::unordered_map<std::string, Timing> timings_;
  std::unordered_map<std::string, Guess> guesses_;
  std::map<std::pair<std::string, std::int64_t>, kernels::SpreadTraffic>
      traffic_;  // By device and cores.
};

}  // namespace npe::detail::search
