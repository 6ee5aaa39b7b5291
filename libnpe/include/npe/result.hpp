#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "npe/types.hpp"

// The one description of the results: each NPE_FIELDS gives the keys of the JSON document and of
// Python's dataclasses, and docs/results.md defines them. Later releases may add fields, so do not
// initialise these structs by position.

namespace npe {

/// Load on one NoC, as a percentage of capacity.
struct NocUsage {
  double link_util_pct = 0;
  double link_demand_pct = 0;
  double max_link_util_pct = 0;
  double niu_util_pct = 0;
  double niu_demand_pct = 0;
  double multicast_link_util_pct = 0;
  Noc noc = Noc::noc0;
  NPE_FIELDS(noc, link_util_pct, link_demand_pct, max_link_util_pct, multicast_link_util_pct,
             niu_util_pct, niu_demand_pct)
};

/// One for each of the device's NoCs.
struct NocUsages : std::vector<NocUsage> {
  NocUsages() : vector(2) {}
  /// The first two, for code that knows no other number.
  operator std::array<NocUsage, 2>() const { return {at(0), at(1)}; }
};

/// A link between routers, or one direction of a tile's NIU.
struct LinkResult {
  std::string name;
  int device = 0;
  Coord tile;
  Noc noc = Noc::noc0;
  std::string port;
  double util_pct = 0;
  double demand_pct = 0;
  Cycle contended_cycles = 0;
  NPE_FIELDS(name, device, tile.x, tile.y, noc, port, util_pct, demand_pct, contended_cycles)
};

struct DramChannelResult {
  int device = 0;
  int channel = 0;
  int controller = 0;
  std::int64_t read_bytes = 0;
  std::int64_t written_bytes = 0;
  double util_pct = 0;
  double demand_pct = 0;
  /// How its time was spent. These add up to 100.
  std::optional<double> reading_pct;
  std::optional<double> writing_pct;
  std::optional<double> turning_pct;
  std::optional<double> refreshing_pct;
  std::optional<double> idle_pct;
  NPE_FIELDS(device, channel, controller, read_bytes, written_bytes, util_pct, demand_pct,
             reading_pct, writing_pct, turning_pct, refreshing_pct, idle_pct)
};

/// One direction of a link between chips.
struct EthernetResult {
  std::string name;
  int device = 0;
  Coord tile;
  int to_device = 0;
  Coord to_tile;
  std::int64_t packets = 0;
  std::int64_t bytes = 0;
  double util_pct = 0;
  Cycle contended_cycles = 0;
  std::optional<double> router_util_pct;  ///< Of the busier router at its two ends.
  NPE_FIELDS(name, device, tile.x, tile.y, to_device, to_tile.x, to_tile.y, packets, bytes,
             util_pct, contended_cycles, router_util_pct)
};

struct TimeSplit {
  Cycle issuing_cycles = 0;
  Cycle waiting_cycles = 0;
  Cycle computing_cycles = 0;
};

struct ProcessorResult {
  int device = 0;
  Coord tile;
  std::string proc;
  Cycle start = 0;
  std::optional<Cycle> measured_end;
  Cycle predicted_end = 0;
  std::int64_t transfers = 0;
  std::int64_t bytes = 0;
  TimeSplit time;
  NPE_FIELDS(device, tile.x, tile.y, proc, start, measured_end, predicted_end, transfers, bytes,
             time.issuing_cycles, time.waiting_cycles, time.computing_cycles)
};

/// Every visit to one zone, on all processors. A zone's time includes the zones inside it.
struct ZoneResult {
  std::string name;
  std::int64_t count = 0;
  std::optional<Cycle> measured_cycles;
  Cycle predicted_cycles = 0;
  TimeSplit time;
  NPE_FIELDS(name, count, measured_cycles, predicted_cycles, time.issuing_cycles,
             time.waiting_cycles, time.computing_cycles)
};

struct ChipResult {
  int device = 0;
  std::optional<Cycle> first_timestamp;
  Cycle start = 0;
  std::optional<Cycle> measured_cycles;
  Cycle predicted_cycles = 0;
  Cycle congestion_free_cycles = 0;
  Cycle active_cycles = 0;
  std::int64_t dram_bytes = 0;
  std::optional<double> dram_util_pct;
  NocUsages nocs;
  NPE_FIELDS(device, first_timestamp, start, measured_cycles, predicted_cycles,
             congestion_free_cycles, active_cycles, dram_bytes, dram_util_pct, nocs)
};

struct SizeCount {
  std::int64_t bytes = 0;
  std::int64_t count = 0;
  NPE_FIELDS(bytes, count)
};

/// How much longer transfers took than each would alone on an idle chip.
struct DelaySummary {
  double mean_cycles = 0;
  Cycle median_cycles = 0;
  Cycle p99_cycles = 0;
  Cycle max_cycles = 0;
  NPE_FIELDS(mean_cycles, median_cycles, p99_cycles, max_cycles)
};

/// One transfer. Source and destination follow the data; a multicast names its first corner.
/// A send ends with its last delivery, on `destination_device`.
struct TransferResult {
  std::int32_t processor = 0;  ///< An index into OpResult::processors.
  TransferKind kind = TransferKind::read;
  Noc noc = Noc::noc0;
  Coord source;
  Coord destination;
  int destination_device = 0;
  std::int64_t bytes = 0;
  Cycle start = 0;
  Cycle end = 0;
  Cycle delay_cycles = 0;
};

struct Bottleneck {
  std::string kind;
  std::string where;
  std::optional<double> util_pct;
  /// False if twice its speed would gain little. Empty unless that is known.
  std::optional<bool> binds_alone = std::nullopt;
  /// Then the resource that binds together with it, if one does.
  std::optional<std::string> also_kind = std::nullopt;
  std::optional<std::string> also_where = std::nullopt;
  NPE_FIELDS(kind, where, util_pct, binds_alone, also_kind, also_where)
};

/// The cycles of the critical path that went to one kind of cause, and the place with most of them.
struct PathShare {
  std::string kind;
  std::string where;
  Cycle cycles = 0;
  NPE_FIELDS(kind, where, cycles)
};

/// A change, and what simulating it gave.
struct Advice {
  std::string text;
  std::string flags;  ///< For `npe whatif`.
  Cycle predicted_cycles = 0;
  double speedup = 1;  ///< As `npe whatif` gives it with those flags.
  bool is_lower_bound = false;
  std::optional<std::array<double, 2>> speedup_range;
  /// Of a change to transfers: without the profiler's cost, before and after. It is chosen by this.
  std::optional<double> untraced_speedup = std::nullopt;
  NPE_FIELDS(text, flags, predicted_cycles, speedup, is_lower_bound, speedup_range,
             untraced_speedup)
};

struct Findings {
  /// When, and in which zone, the bottleneck holds up the critical path.
  std::optional<Cycle> start;
  std::optional<Cycle> end;
  std::optional<std::string> zone;
  std::vector<PathShare> critical_path;
  std::vector<Advice> advice;
  std::int64_t changes_tried = 0;
  /// The code of the warning because of which no change was tried.
  std::optional<std::string> advice_withheld;
  /// For a long op: the share of it, from its start, that the advice is estimated on.
  std::optional<double> tried_on_pct = std::nullopt;
  NPE_FIELDS(start, end, zone, critical_path, advice, changes_tried, advice_withheld, tried_on_pct)
};

/// An op's times in tt-metal's ops report: the longest among its chips.
struct ReportTimes {
  std::optional<double> kernel_ns;
  std::optional<double> host_ns;
  std::optional<double> all_rows_ns = std::nullopt;  ///< The kernel time of all equal rows.
  NPE_FIELDS(kernel_ns, host_ns, all_rows_ns)
};

struct TensorFacts {
  std::vector<std::int64_t> shape;
  std::string dtype;
  std::string layout;
  std::string memory;  ///< Such as "dram" or "l1 height".
  NPE_FIELDS(shape, dtype, layout, memory)
};

/// What a report's rows say of an op, whether it has a model or not.
struct OpFacts {
  std::string title;  ///< Such as "Matmul 12 x [32x64] x [64x32]".
  std::vector<TensorFacts> inputs;
  std::vector<TensorFacts> outputs;
  std::optional<std::string> fidelity;
  std::optional<std::int64_t> cores;
  std::optional<double> dram_pct;  ///< Of the peak, over the measured time where there is one.
  std::optional<double> math_pct;  ///< Likewise, of the peak of the cores that multiply.
  double padding_pct = 0;          ///< Of its output.
  bool is_conversion = false;      ///< It changes only a layout, a memory or a type.
  NPE_FIELDS(title, inputs, outputs, fidelity, cores, dram_pct, math_pct, padding_pct,
             is_conversion)
};

/// An op's part in its run's total, in which chips and overlapping ops run side by side.
struct RunShare {
  std::int64_t calls = 0;  ///< One launch on several chips is one call.
  double weight = 0;       ///< The calls, less the parts of them that nobody waits for.
  std::optional<double> measured_ns;
  std::optional<double> gaps_ns;  ///< Before its calls.
  std::int64_t unmeasured_calls = 0;
  NPE_FIELDS(calls, weight, measured_ns, gaps_ns, unmeasured_calls)
};

struct OpResult {
  std::string name;
  std::optional<std::int64_t> id;
  std::optional<std::uint64_t> metal_trace_id;
  std::vector<std::string> files;
  std::string device;
  double clock_ghz = 0;
  int grid_width = 0;
  int grid_height = 0;
  Model model = Model::fast;
  std::string waits;
  std::optional<Cycle> measured_cycles;
  Cycle predicted_cycles = 0;
  Cycle congestion_free_cycles = 0;
  std::optional<double> congestion_impact_pct;
  std::optional<double> dram_util_pct;
  Cycle simulated_cycles = 0;
  Cycle kept_cycles = 0;
  Bottleneck bottleneck;
  NocUsages nocs;
  std::vector<ChipResult> chips;
  std::vector<LinkResult> links;  ///< Those that carried traffic, busiest first.
  std::vector<LinkResult> nius;   ///< Likewise.
  std::vector<DramChannelResult> dram_channels;
  std::vector<EthernetResult> ethernet_links;
  std::vector<ProcessorResult> processors;
  std::vector<ZoneResult> zones;
  std::int64_t transfer_count = 0;
  std::int64_t transfer_bytes = 0;
  std::vector<SizeCount> transfer_sizes;
  std::optional<DelaySummary> transfer_delay;
  std::vector<TransferResult> transfers;  ///< Only with AnalyzeOptions::keep_transfers.
  std::optional<std::string> timeline_file;
  std::vector<Warning> warnings;
  std::optional<Cycle> baseline_cycles;  ///< After a what-if: the prediction before it.
  std::optional<bool> gain_is_lower_bound;
  std::optional<Findings> findings;  ///< Only with AnalyzeOptions::findings.
  bool lists_all_links = true;
  std::optional<ReportTimes> report;
  std::optional<double> baseline_clock_ghz;
  std::optional<double> speedup;  ///< After a what-if: the time before it over the time after.
  std::optional<double> unexplained_pct;
  std::optional<std::array<double, 2>> speedup_range;
  std::optional<std::int64_t> l1_bytes;  ///< Of a ttnn op: its buffers and tensors, on one core.
  std::optional<double> tflops;          ///< Of a matmul.
  std::optional<std::vector<std::int64_t>> report_rows;
  std::optional<OpFacts> facts;
  std::optional<RunShare> share;
  /// Of a ttnn op: nine in ten of its family were measured this near, on models left out of the
  /// fit. It also spans the draws of any op whose multicasts back off.
  std::optional<std::array<double, 2>> range_ns;
  std::optional<std::vector<std::string>> ran_beside;  ///< The ops that were simulated with it.
  /// Of a traced call that shares its simulation: how many calls do, itself included.
  std::optional<std::int64_t> alike_calls;
  NPE_FIELDS(name, id, metal_trace_id, device, clock_ghz, grid_width, grid_height, model, waits,
             measured_cycles, predicted_cycles, congestion_free_cycles, congestion_impact_pct,
             simulated_cycles, kept_cycles, dram_util_pct, bottleneck, transfer_count,
             transfer_bytes, transfer_sizes, transfer_delay, files, timeline_file, warnings, nocs,
             baseline_cycles, gain_is_lower_bound, findings, chips, lists_all_links, links, nius,
             dram_channels, ethernet_links, zones, processors, report, baseline_clock_ghz, speedup,
             unexplained_pct, speedup_range, l1_bytes, tflops, report_rows, facts, share, range_ns,
             ran_beside, alike_calls)
};

/// An op that could not be analysed.
struct OpError {
  std::string file;
  std::string message;
  NPE_FIELDS(file, message)
};

/// Equal rows of an ops report, for which there is no model.
struct UnmodelledOp {
  std::string name;
  std::vector<std::int64_t> report_rows;
  std::string reason;
  std::optional<double> kernel_ns;  ///< The mean of theirs.
  std::optional<OpFacts> facts = std::nullopt;
  std::optional<RunShare> share = std::nullopt;
  std::optional<double> floor_ns = std::nullopt;  ///< It cannot move its tensors' bytes faster.
  NPE_FIELDS(name, report_rows, reason, kernel_ns, facts, share, floor_ns)
};

/// One launch of a device op, on all its chips.
struct RunCall {
  std::string name;
  std::optional<std::int64_t> op;          ///< An index into Analysis::ops.
  std::optional<std::int64_t> unmodelled;  ///< Or into Analysis::unmodelled.
  std::optional<std::int64_t> id;
  std::optional<double> measured_ns;
  std::optional<double> predicted_ns;
  std::optional<double> gap_ns;
  std::optional<std::string> source;  ///< As `file:line`, where a graph tells.
  NPE_FIELDS(name, op, unmodelled, id, measured_ns, predicted_ns, gap_ns, source)
};

struct ChipTime {
  int chip = 0;
  std::int64_t calls = 0;
  double time_ns = 0;
  double gaps_ns = 0;  ///< The measured ones.
  NPE_FIELDS(chip, calls, time_ns, gaps_ns)
};

/// The time that a run's user waits. docs/runs.md defines it.
struct RunTotal {
  std::string taken;                  ///< Which part of the run, in words.
  std::optional<std::string> target;  ///< A report's chip and release of ttnn.
  std::optional<double> measured_ns;
  double predicted_ns = 0;
  double gaps_ns = 0;
  bool gaps_are_modelled = false;
  bool is_replay = false;  ///< All its calls are of Metal traces.
  double modelled_pct = 0;
  double other_ns = 0;  ///< Of the calls that belong to no listed op.
  /// Of calls outside the part that was taken, which may be no warm-up.
  double left_out_ns = 0;
  std::optional<std::int64_t> peak_l1_bytes;  ///< Of all tensors on one core, where a graph tells.
  std::optional<std::string> peak_l1_source;
  int chips = 0;
  std::vector<ChipTime> chip_times;
  std::vector<std::string> findings;
  std::vector<std::string> problems;  ///< Why the total may be too short.
  std::vector<RunCall> calls;
  /// Of `predicted_ns`, from the ranges of its ops. None if it has no op model, or is only a floor.
  std::optional<std::array<double, 2>> range_ns;
  double floor_ns = 0;  ///< Within `predicted_ns`, of calls with neither a model nor a measurement.
  NPE_FIELDS(taken, target, measured_ns, predicted_ns, gaps_ns, gaps_are_modelled, is_replay,
             modelled_pct, other_ns, left_out_ns, peak_l1_bytes, peak_l1_source, chips, chip_times,
             findings, problems, calls, range_ns, floor_ns)
};

struct Analysis {
  std::vector<OpResult> ops;
  std::vector<OpError> errors;
  std::optional<std::vector<UnmodelledOp>> unmodelled = std::nullopt;  ///< Only for a report.
  std::optional<RunTotal> run = std::nullopt;  ///< Results that earlier releases saved have none.
  NPE_FIELDS(ops, errors, unmodelled, run)
};

/// The document that `npe analyze --json` prints. It lists each op's `most_links` busiest links and
/// NIUs, and is written on `jobs` threads.
std::string to_json(const Analysis& analysis, std::size_t most_links = 10, int jobs = 1);

}  // namespace npe
