#include "calibration/calibrate.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>

#include "calibration/least_squares.hpp"
#include "calibration/measure.hpp"
#include "program/step_cursor.hpp"
#include "reconstruct/reconstruct.hpp"
#include "support/parallel.hpp"
#include "trace/normalise.hpp"
#include "trace/reader.hpp"

namespace npe::detail::calibration {
namespace {

// Errors above 2% count by their size and not its square, since single runs have outliers.
constexpr double kKnee = 0.02;
// Traces and whole ops are few, but they are what the product is for: each weighs as much as 2% of
// the rows.
constexpr double kTraceShareOfRows = 0.02;

// What a measurement must involve to depend on a constant.
enum Trait : std::uint16_t {
  kL1Read = 1,
  kL1Write = 2,
  kDramRead = 4,
  kDramWrite = 8,
  kMulticast = 32,
  kTraced = 64,
  kLoopback = 128,
  kFabric = 256,
  kRing = 512,
  k2D = 1024,
  kDramCopy = 2048
};

struct Fitted {
  std::string_view name;
  double step;
  bool step_is_relative;
  unsigned traits;
};

// Documented figures, such as the hop time, are not fitted.
constexpr auto kFitted = std::to_array<Fitted>({
    {"link_flits_per_cycle", 0.008, true, kL1Read | kL1Write | kDramRead | kDramWrite},
    {"l1_noc0_bytes_per_cycle", 0.005, true, kL1Read | kL1Write | kDramWrite},
    {"l1_noc1_bytes_per_cycle", 0.005, true, kL1Read | kL1Write | kDramWrite},
    {"l1_total_bytes_per_cycle", 0.01, true, kLoopback | kTraced},
    {"l1_read_cycles", 2, false, kL1Read},
    {"l1_write_cycles", 2, false, kL1Write},
    {"dram_bytes_per_cycle", 0.01, true, kDramRead | kDramWrite},
    {"dram_read_cycles", 4, false, kDramRead},
    {"dram_write_cycles", 4, false, kDramWrite},
    {"dram_pending_reads", 2, false, kDramRead},
    {"dram_queue_bytes", 0.15, true, kDramRead | kDramWrite},
    {"dram_partial_write_ns", 5, false, kDramWrite},
    {"dram_twtr_ns", 3, false, kDramCopy},
    {"multicast_setup_cycles", 1, false, kMulticast},
    {"traced_max_issue_cycles", 8, false, kTraced},
    {"ethernet_latency_cycles", 20, false, kFabric},
    {"fabric_worker_cycles", 6, false, kFabric},
    {"fabric_send_cycles", 6, false, kFabric},
    {"fabric_receive_cycles", 6, false, kFabric},
    {"fabric_deliver_cycles", 6, false, kFabric},
    {"fabric_forward_cycles", 6, false, kFabric},
    {"fabric_credit_cycles", 6, false, kFabric},
    {"fabric_ring_cycles", 6, false, kRing},
    {"fabric_2d_cycles", 6, false, k2D},
});

unsigned unicast_traits(const program::Transfer& step, device::TileId own,
                        const device::Device& device) {
  const bool at_dram = device.kind(device.coord(step.tile())) == device::TileKind::dram;
  const Trait read = at_dram ? kDramRead : kL1Read;
  const Trait write = at_dram ? kDramWrite : kL1Write;
  return (step.is_read() ? read : write) | (step.tile() == own ? kLoopback : 0);
}

unsigned traits_of(const program::Program& program, bool is_timed, const device::Device& device) {
  if (!program.routes.empty()) {
    const device::FabricMode mode = program.fabric_mode();
    return kFabric | (mode.is_ring ? kRing : 0) | (mode.dimensions == 2 ? k2D : 0);
  }
  unsigned traits = is_timed ? kTraced : 0;
  for (const program::Processor& processor : program.processors) {
    program::for_each_transfer(program, processor, [&](const program::Transfer& transfer) {
      if (transfer.kind == TransferKind::multicast) traits |= kL1Write | kMulticast;
      if (transfer.is_unicast()) traits |= unicast_traits(transfer, processor.tile, device);
    });
  }
  const bool copies = (traits & kDramRead) != 0 && (traits & kDramWrite) != 0;
  return traits | (copies ? kDramCopy : 0);
}

// Measurements are numbered rows first, then traces.
class Calibrator {
 public:
  explicit Calibrator(const CalibrationJob& job) : job_(job) {
    for (const auto& file : job.traces) {
      trace::Trace& trace = traces_.emplace_back();
      trace::read_trace_file(file, std::nullopt, trace);
      trace::normalise(trace, job.device, {});
    }
  }

  Calibration run() {
    choose_parameters();
    std::vector<double> weights(
        job_.rows.size() + traces_.size(),
        std::max(1.0, kTraceShareOfRows * static_cast<double>(job_.rows.size())));
    for (std::size_t i = 0; i < job_.rows.size(); ++i) {
      if (!job_.rows[i].spec.pattern.starts_with("dram-batched-")) weights[i] = 1;
    }
    const auto values = fit_least_squares(
        parameters_, weights, kKnee,
        [&](const auto& trial, const auto& indices) { return residuals(trial, indices); },
        job_.rounds);
    Calibration result;
    for (std::size_t i = 0; i < values.size(); ++i) {
      (i < device_parameters_ ? result.device : result.costs)[names_[i]] = usable(i, values[i]);
    }
    return result;
  }

 private:
  double usable(std::size_t parameter, double value) const {
    const bool is_count =
        parameter < device_parameters_ && device::constant_spec(names_[parameter]).whole;
    return is_count ? std::round(value) : value;
  }

  reconstruct::Reconstruction replay(std::size_t measurement, const device::Device& device,
                                     const Control& control) const {
    trace::Trace trace = traces_[measurement - job_.rows.size()];
    return reconstruct::reconstruct(trace, device::make_system(device), Replay::closed,
                                    {.keep_details = false}, control);
  }

  void choose_parameters() {
    std::vector<unsigned> traits;
    std::map<std::string, std::vector<std::size_t>> users_of_cost;
    for (const MeasuredRow& row : job_.rows) {
      const patterns::Benchmark benchmark = patterns::build_benchmark(
          row.spec, measured_device(row.spec, job_.device, job_.costs), job_.costs);
      for (const std::string& name : benchmark.costs_used)
        users_of_cost[name].push_back(traits.size());
      traits.push_back(traits_of(benchmark.program, false, job_.device));
    }
    while (traits.size() < job_.rows.size() + traces_.size()) {
      const auto [program, evidence, outcome, ideal] = replay(traits.size(), job_.device, {});
      traits.push_back(traits_of(program, evidence.measured_cycles.has_value(), job_.device));
    }
    for (const Fitted& fitted : kFitted) add_device_parameter(fitted, traits);
    device_parameters_ = parameters_.size();
    for (auto& [name, users] : users_of_cost) {
      const double value = job_.costs.cycles.at(name);
      names_.push_back(name);
      parameters_.push_back({value, std::max(1.0, 0.04 * value), 0, 1e6, std::move(users)});
    }
  }

  void add_device_parameter(const Fitted& fitted, const std::vector<unsigned>& traits) {
    const device::ConstantSpec& spec = device::constant_spec(fitted.name);
    const device::Constants& constants = job_.device.constants;
    const double value = constants.*spec.member;
    Parameter parameter{value,
                        fitted.step * (fitted.step_is_relative ? std::max(1.0, value) : 1),
                        spec.lowest,
                        spec.highest,
                        {}};
    // Noise must not switch a mechanism off.
    if (fitted.step_is_relative) parameter.lowest = std::max(spec.lowest, value / 4);
    if (fitted.name.starts_with("l1_noc")) parameter.highest = constants.flit_bytes;
    if (fitted.name == "dram_bytes_per_cycle")
      parameter.highest = constants.dram_peak_bytes_per_cycle;
    for (std::size_t i = 0; i < traits.size(); ++i) {
      if ((traits[i] & fitted.traits) != 0) parameter.affects.push_back(i);
    }
    if (parameter.affects.empty()) return;
    names_.emplace_back(fitted.name);
    parameters_.push_back(std::move(parameter));
  }

  std::vector<double> residuals(const std::vector<double>& values,
                                const std::vector<std::size_t>& indices) {
    device::Device device = job_.device;
    program::KernelCosts costs = job_.costs;
    for (std::size_t i = 0; i < values.size(); ++i) {
      (i < device_parameters_ ? device.constants.*device::constant_spec(names_[i]).member
                              : costs.cycles[names_[i]]) = usable(i, values[i]);
    }
    std::vector<double> errors(indices.size());
    const auto task = [&](std::size_t i, const Control& own) {
      if (indices[i] < job_.rows.size()) {
        const MeasuredRow& row = job_.rows[indices[i]];
        errors[i] =
            std::log(measured_cycles_of(row.spec, device, costs, Model::fast, own) / row.cycles);
      } else {
        const auto [program, evidence, outcome, ideal] = replay(indices[i], device, own);
        errors[i] = std::log(static_cast<double>(outcome.end + 1) /
                             static_cast<double>(evidence.measured_cycles.value_or(0) + 1));
      }
      ++simulations_;
    };
    const auto report = [&](double /*share_done*/) {
      job_.control.report(static_cast<double>(simulations_));
    };
    run_parallel(indices.size(), {job_.control.jobs, report}, task);
    return errors;
  }

  const CalibrationJob& job_;
  std::vector<trace::Trace> traces_;
  std::vector<std::string> names_;
  std::vector<Parameter> parameters_;
  std::size_t device_parameters_ = 0;  // They come first.
  std::atomic<std::int64_t> simulations_ = 0;
};

}  // namespace

Calibration calibrate(const CalibrationJob& job) { return Calibrator(job).run(); }

}  // namespace npe::detail::calibration
