#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "device/routing.hpp"
#include "npe/result.hpp"
#include "program/program.hpp"

namespace npe::detail {

struct EngineOptions {
  Model model = Model::fast;
  bool keep_transfers = false;
  bool keep_step_times = false;
  bool count_traffic = true;  ///< Otherwise links, channels and delays stay empty.
  /// Called every so often with the current cycle. It may throw to stop the run.
  std::function<void(Cycle)> on_progress = nullptr;
};

struct LinkCounters {
  std::int64_t flits = 0;
  std::int64_t multicast_flits = 0;
  /// What would have crossed, had every transfer kept its uncontended rate while under way.
  double offered_flits = 0;
  Cycle contended_cycles = 0;
};

struct ChannelCounters {
  std::int64_t read_bytes = 0;
  std::int64_t written_bytes = 0;
  double offered_bytes = 0;
};

struct EthernetCounters {
  TileId to = 0;
  std::int64_t packets = 0;
  std::int64_t bytes = 0;
  double busy_cycles = 0;
  Cycle contended_cycles = 0;
};

/// Blocking that a recorded gap already held; see Step::wait_is_in_next_gap.
struct AbsorbedWait {
  std::uint32_t step = 0;
  Cycle cycles = 0;
  Cycle just_blocked_cycles = 0;  ///< The part of all blocking that came straight before the step.
};

struct ProcessorOutcome {
  Cycle end = 0;
  TimeSplit time;
  Cycle semaphore_cycles = 0;  ///< The part of the waiting that was for other processors.
  std::vector<AbsorbedWait> absorbed;
  std::vector<StepTimes> step_times;
  /// With the step times: the transfer or signal that let each blocked step go on.
  std::vector<StepRef> releasers;
};

struct ZoneOutcome {
  std::int64_t count = 0;
  TimeSplit time;
};

struct ChipOutcome {
  Cycle end = 0;
  Cycle own_end = 0;  ///< Without the packets that it forwards or takes in from other chips.
  Cycle last_data_arrival = 0;
};

/// A transfer, or one on-chip leg of a send.
struct TransferRecord {
  std::uint32_t processor = 0;
  std::uint32_t step = 0;
  std::uint32_t flow = 0;  ///< An index into Outcome::flow_links.
  std::uint32_t leg = kNone;
  std::int64_t bytes = 0;
  std::int64_t flits = 0;
  Cycle issued = 0;
  Cycle data_start = 0;  ///< The first flit of data enters the network.
  Cycle data_end = 0;    ///< The last one arrives.
  Cycle completed = 0;
  Cycle delay_cycles = 0;
  /// How long the data would take to enter an idle network, and the time of flight after that.
  Cycle idle_stream_cycles = 0;
  Cycle flight_cycles = 0;
};

/// The raw counters and times of one simulation.
struct Outcome {
  Cycle end = 0;
  std::vector<ChipOutcome> chips;
  std::vector<ProcessorOutcome> processors;
  std::vector<ZoneOutcome> zones;
  std::vector<LinkCounters> links;              ///< By LinkId.
  std::vector<ChannelCounters> channels;        ///< Chip after chip.
  std::map<TileId, EthernetCounters> ethernet;  ///< By the sending tile.
  std::vector<Cycle> delays;                    ///< Of the processors' own transfers.
  Cycle idle_transfer_cycles = 0;               ///< The sum of their uncontended times.
  std::int64_t delivered_flits = 0;             ///< Counted as they leave the routers.
  std::vector<TransferRecord> transfers;
  std::vector<std::vector<LinkId>> flow_links;  ///< The links that each flow's data crosses.
};

/// Deterministic. Throws SimulationError if the program can never finish or is past a limit.
Outcome simulate(const Program& program, const Device& device, const EngineOptions& options);

/// Takes the blocking that `outcome` found in recorded gaps out of them, so that another run of
/// the program can come out faster there.
void remove_absorbed_waits(Program& program, const Outcome& outcome);

}  // namespace npe::detail
