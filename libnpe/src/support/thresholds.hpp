#pragma once

#include <cstddef>
#include <cstdint>

#include "npe/types.hpp"

// Every threshold that decides an inference, a verdict or an advice. They are judgements, not
// properties of a chip, so they are not in configs/.
namespace npe::detail::threshold {

// Inferring barriers.

/// The model's waits are this uncertain, so a gap may be this much shorter than the wait in it.
constexpr double kLeastShareOfWait = 0.7;
/// Likewise, queueing on the chip may exceed the longest that the model found in like gaps.
constexpr double kMostDelayFactor = 1.25;
/// Only a loop's first rounds decide whether it has a barrier. In later ones, a model that is a
/// little too slow has built up a backlog that the chip never had.
constexpr int kVotingRounds = 4;
/// Gaps that vary this many times less than the waits in them would cannot hold those waits,
constexpr Cycle kSteadierThanWaits = 4;
/// provided that the waits vary by this share of a gap, which is more than the model's error.
constexpr double kVisibleVariation = 0.05;
/// Computing counts only above this many times the scatter of the model's errors,
constexpr Cycle kComputingOverScatter = 2;
/// or above this share of the queueing, which is where those errors come from.
constexpr double kComputingOverQueueing = 0.25;

// Inferring waits for other processors.

/// A processor that goes on within this time of an event waited for it: a wake-up and a call or
/// two under the profiler take about as long. A longer gap may hold an unrecorded wait.
constexpr Cycle kPromptCycles = 300;
/// Lags that scatter by less than this share of their length are no coincidence.
constexpr double kSteadyLagScatter = 0.1;

// Trusting a result.

/// A processor that stands still for this long was probably waiting for something unrecorded.
constexpr Cycle kUnexplainedStallCycles = 1'000'000;
/// No real capture is missed by this share of its time, so beyond it the trace hides something.
constexpr double kFarOffShare = 0.2;
/// With this share of the time in long recorded gaps, hidden waits could change a gain visibly.
constexpr double kHiddenWaitShare = 0.1;

// The verdict.

/// A link that feeds a full port, or a port that feeds a full DRAM channel, is as busy as the cause
/// is. Their loads count for this much, so that near ties go to the cause.
constexpr double kLinkWeight = 0.9;
constexpr double kPortWeight = 0.95;
/// DRAM channels with this share of the blamed one's bytes are as much to blame.
constexpr double kEqualChannelShare = 0.9;
/// A TRISC whose zones last this share of a processor's gaps is what that processor waits for.
constexpr double kComputeEngineShare = 0.75;
/// The first and last share of a bottleneck's cycles are stragglers, and left out of its span.
constexpr double kStragglerShare = 0.05;

// Advice.

/// Smaller gains are within the model's own error.
constexpr double kLeastSpeedup = 1.04;
/// More than this is a list to study, not advice.
constexpr std::size_t kMostAdvice = 3;
/// Larger merges, and deeper reading ahead, rarely fit a real kernel's L1.
constexpr std::int64_t kAdvisedMerge = 4;
constexpr int kAdvisedReadsInFlight = 4;

}  // namespace npe::detail::threshold
