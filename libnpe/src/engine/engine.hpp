#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "device/routing.hpp"
#include "npe/result.hpp"
#include "program/program.hpp"

namespace npe::detail::engine {

/// By processor, how many steps a run has read.
using StepsRead = std::vector<std::atomic<std::uint32_t>>;

struct EngineOptions {
  Model model = Model::fast;
  bool keep_details = false;    ///< Fill Outcome::transfers and the step times.
  bool count_traffic = true;    ///< Otherwise only times and details are kept.
  bool shares_fabric = false;   ///< Even in the `none` model.
  bool draws_again = false;     ///< Fill Outcome::draws, by running other seeds too.
  std::uint32_t seed = 1;       ///< Of the multicasts' backoff.
  int threads = 1;              ///< For the chips. The outcome does not depend on it.
  bool may_stop_short = false;  ///< A processor that waits for ever is no error.
  /// Called every so often with the current cycle. It may throw to stop the run.
  std::function<void(Cycle)> on_progress = nullptr;
  /// Called when a step has blocked for this long. The engine has not yet read the steps after it,
  /// so the program's owner may still change their computing. It runs on the chip's thread.
  std::function<void(program::StepRef, Cycle)> on_stall = nullptr;
  /// So a second run of that program, on another thread, `follows` the one that `leads`.
  StepsRead* leads = nullptr;
  const StepsRead* follows = nullptr;
};

struct LinkCounters {
  std::int64_t flits = 0;
  std::int64_t multicast_flits = 0;
  /// What would have crossed, had every transfer kept its uncontended rate while under way.
  double offered_flits = 0;
  Cycle contended_cycles = 0;
};

/// What a DRAM channel's bus did. Waits for a row count as reading or writing.
struct DramTimes {
  double reading_cycles = 0;
  double writing_cycles = 0;
  double turning_cycles = 0;

  double busy_cycles() const { return reading_cycles + writing_cycles + turning_cycles; }
};

struct ChannelCounters {
  DramTimes times;
  std::int64_t read_bytes = 0;
  std::int64_t written_bytes = 0;
  double offered_bytes = 0;
};

/// Of an Ethernet tile's router, and the wire that leaves it.
struct EthernetCounters {
  device::TileId to = 0;
  std::int64_t packets = 0;
  std::int64_t bytes = 0;
  double busy_cycles = 0;
  Cycle contended_cycles = 0;
  std::array<Cycle, 2> router_cycles{};  ///< By processor. A second one only receives.
};

/// The transfer or signal that ended a wait.
struct Release {
  program::StepRef step;
  std::uint32_t flow = program::kNone;  ///< None for a signal within a core.
  std::int32_t latency_cycles = 0;      ///< What even one flit would have taken on an idle chip.
};

/// A step that blocked.
struct Stall {
  std::uint32_t step = 0;
  Release by;
  Cycle end = 0;
};

struct ProcessorOutcome {
  Cycle end = 0;
  Cycle last_completion = 0;  ///< Of its own transfers, which may outlast it.
  Cycle last_data_arrival = 0;
  TimeSplit time;
  bool is_contended = false;  ///< Whether the transfers of several processors can meet around it.
  std::vector<Stall> stalls;
  std::vector<program::StepTimes> step_times;
};

/// The flits that a flow moved in each of a run's equal windows of time.
using FlitsByWindow = std::array<float, 32>;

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
  program::StepRef step;
  std::uint32_t flow = 0;  ///< An index into Outcome::flow_links.
  std::uint32_t leg = program::kNone;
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

/// How a run ends with one sequence of random backoffs.
struct Draw {
  Cycle end = 0;
  std::vector<Cycle> processor_ends;
};

/// The raw counters and times of one simulation.
struct Outcome {
  Model model = Model::fast;
  bool has_details = false;
  Cycle end = 0;
  Stall last_transfer;  ///< As if something waited for the one that completes last.
  std::vector<ChipOutcome> chips;
  std::vector<ProcessorOutcome> processors;
  std::vector<ZoneOutcome> zones;
  std::vector<LinkCounters> links;                      ///< By LinkId.
  std::vector<ChannelCounters> channels;                ///< Chip after chip.
  std::map<device::TileId, EthernetCounters> ethernet;  ///< By tile.
  std::vector<Cycle> delays;                            ///< Of the processors' own transfers.
  std::int64_t delivered_flits = 0;                     ///< Counted as they leave the routers.
  std::vector<TransferRecord> transfers;                ///< Chip after chip, as they complete.
  std::vector<std::vector<device::LinkId>>
      flow_links;  ///< The links that each flow's data crosses.
  std::vector<FlitsByWindow> flow_flits;
  Cycle window_cycles = 1;
  Cycle backoff_cycles = 0;  ///< Of all refused multicasts.
  std::vector<Draw> draws;   ///< This and others, the shortest first, if the backoff matters.
  /// Of the busier processor that sends on the link from `tile`, or receives from it.
  double router_cycles(device::TileId tile) const {
    const EthernetCounters& sender = ethernet.at(tile);
    const auto& far_cycles = ethernet.at(sender.to).router_cycles;
    return static_cast<double>(
        std::max(sender.router_cycles[0], far_cycles[far_cycles[1] > 0 ? 1 : 0]));
  }
  /// Of the link's wire or its routers, whichever is busier.
  double link_cycles(device::TileId tile) const {
    return std::max(ethernet.at(tile).busy_cycles, router_cycles(tile));
  }
};

/// Deterministic. Throws SimulationError if the program can never finish or is past a limit.
Outcome simulate(const program::Program& program, const EngineOptions& options);

/// For EngineOptions::on_progress. The control must outlive it.
inline std::function<void(Cycle)> progress_of(std::optional<Cycle> expected_cycles,
                                              const Control& control) {
  const auto expected = static_cast<double>(expected_cycles.value_or(device::kMaxCycles) + 1);
  return [expected, &control](Cycle now) {
    control.report(std::min(1.0, static_cast<double>(now) / expected));
  };
}

}  // namespace npe::detail::engine
