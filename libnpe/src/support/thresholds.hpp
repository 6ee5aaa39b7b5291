#pragma once

#include <cstddef>
#include <cstdint>

#include "npe/types.hpp"

// Every threshold that decides an inference, a verdict or an advice. They are judgements, not
// properties of a chip, so they are not in configs/.
namespace npe::detail::inline support::threshold {

// Inferring barriers.

/// A card's latencies and rates differ from its config's by about this share.
constexpr double kModelError = 0.06;
/// Polling loops and the profiler blur a recorded time by up to about one call.
constexpr Cycle kJitterCycles = 60;
/// So a gap may be this much shorter than the modelled wait in it.
constexpr double kLeastShareOfWait = 0.85;
/// A rule about gaps still holds if this share of them breaks it.
constexpr double kOutlierShare = 0.01;
/// Queueing on the chip may exceed the longest that the model found in like gaps.
constexpr double kMostDelayFactor = 1.25;
/// Only a loop's first rounds are free of the model's accumulated error.
constexpr int kEarlyRounds = 4;
/// One gap's chaos is taken as this many times the scatter of the model's errors,
constexpr Cycle kComputingOverScatter = 2;
/// or as this share of the queueing, which is where those errors come from.
constexpr double kComputingOverQueueing = 0.25;
/// Slow calls were blocked if the simulation blocks them for this share of their extra time. It
/// is small because blocking begins suddenly, as buffers fill.
constexpr double kBlockedShare = 0.1;
/// An NIU has only this many transaction ids.
constexpr std::size_t kMostBurstsInFlight = 16;

// Inferring pipelines.

/// A multicast reaches its nearest receiver in no less than this share of its whole time.
constexpr double kNearestReceiverShare = 0.5;
/// A gap was a wait if at most this share of it follows the event that it waited for.
constexpr double kWaitLagShare = 0.25;
/// Many times are estimates, so a dependency may seem late in this share of its rounds.
constexpr double kLateShare = 0.1;
/// A less usual pipeline must explain this much more of the core's time to be preferred.
constexpr double kWorthExplainingShare = 0.02;
/// Nearly all of ttnn's circular buffers hold two blocks.
constexpr std::int64_t kUsualDepth = 2;
/// ttnn's ternary ops have the most inputs of one size.
constexpr std::size_t kMostInputs = 3;
/// A reader's first wait comes when its queue is full. Later than this, it is no queue's doing.
constexpr std::int64_t kDeepestUnseenQueue = 8;

// Inferring waits for other processors.

/// A processor that goes on within this time of an event waited for it: a wake-up and a call or
/// two under the profiler take about as long. A longer gap may hold an unrecorded wait.
constexpr Cycle kPromptCycles = 300;
/// Lags that scatter by less than this share of their length are no coincidence.
constexpr double kSteadyLagScatter = 0.1;

// Trusting a trace.

/// The profiler's 2 KiB hold this many 16-byte events, depending on the zones among them.
constexpr int kLeastEventsInFullBuffer = 116;
constexpr int kMostEventsInFullBuffer = 126;
/// A gap after a full buffer is a hole if it is this much longer than any before it.
constexpr double kHoleOverLongestGap = 1.5;
/// No chip runs an op within a millisecond of its reset.
constexpr Cycle kJustAfterResetCycles = 1'000'000;
/// Fewer lines at work may be single cores that were placed by hand, and no grid.
constexpr std::size_t kLeastLinesOfGrid = 4;

/// Multicast senders that start together do the same work, or at least this share of it.
constexpr double kLeastShareOfPeers = 0.8;

// Calls of one op.

/// Calls are samples of one kernel if no record lies further apart than kJitterCycles or, in a long
/// op, this share of its time,
constexpr double kAlikeRecordShare = 0.005;
/// and their whole times differ by no more than this.
constexpr double kAlikeTimeShare = 0.01;
/// Their files differ in size by up to this share, as ids and timestamps gain digits.
constexpr double kAlikeSizeShare = 0.05;

// Trusting a result.

/// A processor that stands still for this long was probably waiting for something unrecorded.
constexpr Cycle kUnexplainedStallCycles = 1'000'000;
/// No real capture is missed by this share of its time, so beyond it the trace hides something.
constexpr double kFarOffShare = 0.2;
/// With this share unexplained, an inferred baseline owes visibly to the measurement.
constexpr double kFittedShare = 0.1;
/// With this share of the time in long recorded gaps, hidden waits could change a gain visibly.
constexpr double kHiddenWaitShare = 0.1;

// The verdict.

/// A link that feeds a full port, or a port that feeds a full DRAM channel, is as busy as the cause
/// is. Their loads count for this much, so that near ties go to the cause.
constexpr double kLinkWeight = 0.9;
constexpr double kPortWeight = 0.95;
/// DRAM channels with this share of the blamed one's bytes are as much to blame.
constexpr double kEqualChannelShare = 0.9;
/// Crowded links stall each other well before any is full. So a DRAM channel that is less busy than
/// this is probably waiting for them,
constexpr double kFullDramShare = 0.9;
/// and its load counts for this much. A link that carries only its data still counts for less.
constexpr double kIdlingDramWeight = 0.72;
/// A resource's speed matters if doubling it gains this much,
constexpr double kBindingSpeedup = 1.05;
/// and with this gain no other is tried.
constexpr double kPlainSpeedup = 1.3;
/// An Ethernet link that is this busy sets the pace of sends, however long their calls take.
constexpr double kSaturatedLinkShare = 0.95;
/// A TRISC whose zones last this share of a processor's gaps is what that processor waits for.
constexpr double kComputeEngineShare = 0.75;
/// The first and last share of a bottleneck's cycles are stragglers, and left out of its span.
constexpr double kStragglerShare = 0.05;

// Ranges.

/// A link rate that is off by this share reorders congested traffic, and changes nothing else.
constexpr double kChaosNudge = 0.002;
/// A gain on a real card differs from the model's by about this share, as their constants differ,
constexpr double kGainError = 0.04;
/// once it is this large. Smaller ones compare like with like, and are off by less,
constexpr double kClearGain = 1.25;
/// but at least by this.
constexpr double kLeastGainError = 0.01;

/// Multicasts that back off for less of an op's time than this cannot change it visibly.
constexpr double kNotableBackoffShare = 0.01;
/// Otherwise it is simulated with several seeds. Long ops get fewer, as their luck evens out.
constexpr std::int64_t kLeastDraws = 3;
constexpr std::int64_t kMostDraws = 15;
constexpr std::int64_t kFlitsInAllDraws = 1'000'000;

// Advice.

/// Smaller gains are within the model's own error.
constexpr double kLeastSpeedup = 1.04;
/// Even at the low end of its range, an advice must be worth the edit.
constexpr double kLeastSureSpeedup = 1.02;
/// An op that mostly computes gains only in its first and last rounds, whose chaos nothing
/// averages.
constexpr double kLeastSureSpeedupBesideComputing = 1.05;
/// More than this is a list to study, not advice.
constexpr std::size_t kMostAdvice = 3;
/// Larger merges, and deeper reading ahead, rarely fit a real kernel's L1.
constexpr std::int64_t kAdvisedMerge = 4;
constexpr int kAdvisedReadsInFlight = 4;
/// Changes to a long op are tried on its start: this many transfers, so that all take well under a
/// second, and this many for each processor, so that its pipeline fills,
constexpr double kLeastExcerptTransfers = 4000;
constexpr double kLeastExcerptTransfersEach = 64;
/// but no less than this share, at which they cost less than a run of the whole.
constexpr double kLeastExcerptShare = 1.0 / 32;
/// A larger part saves too little to be worth its error.
constexpr double kLargestExcerptShare = 1.0 / 6;
/// Its mix of steps, and its time for each transfer, must be the op's within this share.
constexpr double kExcerptTolerance = 0.1;
/// So must each processor's computing and issuing, within this share of the op's time.
constexpr double kExcerptWorkTolerance = 0.03;
/// Congestion builds up slowly, so this share of a gain, in its logarithm, may differ in the rest.
constexpr double kExcerptGainErrorShare = 0.15;

// Op models.

/// Before and after a change of its tensors, an op runs other kernels, each modelled to about a
/// tenth. So this share of the gain, in its logarithm, is uncertain.
constexpr double kOpGainErrorShare = 0.2;
/// The range of an op, where the kernel costs give none for its family.
constexpr double kOpErrorShare = 0.25;
/// So a measurement that is this far from its model has a cause that the model lacks.
constexpr double kFarFromModelRatio = 1.5;
/// A shorter op is mostly its launch.
constexpr double kShortestJudgedNs = 2000;

// The search.

/// A call is edited only if that gains this share of its time,
constexpr double kEditShare = 0.015;
/// and also this share of the run's, or else a tenth of its own.
constexpr double kEditShareOfRun = 0.0002;
/// Of each core's L1, a plan leaves this much for what ttnn allocates unseen.
constexpr std::int64_t kL1MarginBytes = 16384;
/// A matmul's circular buffers are known exactly. Those of other ops may be this many times their
/// model's.
constexpr double kBufferMargin = 1.25;
/// A rewrite is worth telling if it gains this share of the planned time.
constexpr double kLeastRewriteShare = 0.02;

// Whole runs.

/// More ops at once than a chip has sub-devices.
constexpr std::size_t kMostNeighbours = 16;
/// Ops that overlap for less of the shorter one's time only follow each other closely.
constexpr double kLeastOverlapShare = 0.02;

/// The gap between two ops of a Metal trace, for calls whose cores no report or graph gives.
constexpr double kTracedGapNs = 556;
/// The busiest chip takes this many times as long as the idlest before that is a finding.
constexpr double kImbalanceRatio = 1.1;
/// An op's cores start within a few microseconds. A start that is this much earlier is a stale
/// stamp.
constexpr double kStaleStartNs = 1e6;

}  // namespace npe::detail::inline support::threshold
