#include "analysis/load.hpp"

#include <nlohmann/json.hpp>

#include "device/config.hpp"
#include "device/harvesting.hpp"
#include "ops/op_file.hpp"
#include "program/program_file.hpp"
#include "program/workload.hpp"
#include "reconstruct/reconstruct.hpp"
#include "trace/json_records.hpp"
#include "trace/normalise.hpp"
#include "trace/overlaps.hpp"
#include "trace/reader.hpp"

namespace npe::detail::analysis {
namespace {

constexpr std::string_view kTimelineProblem =
    "this is a timeline for ttnn-visualizer, which is an output; give the noc_trace file that it "
    "was made from";

}  // namespace

run::OpLabel label_of(const trace::OpFiles& files, const std::string& name_if_none) {
  run::OpLabel label{
      files.name.empty() ? name_if_none : files.name, files.id, files.metal_trace_id, {}};
  for (const trace::OpFile& file : files.files)
    label.files.push_back(file.path.filename().string());
  return label;
}

LoadedTrace Loader::read_trace(const trace::OpFiles& files, const Control& control) const {
  const trace::DeviceLog& log = log_.read(control);
  trace::Trace trace;
  for (const trace::OpFile& file : files.files)
    trace::read_trace_file(file.path, file.chip, trace, control);
  device::System system = chooser_.choose(trace);
  const trace::Sightings own = survey_->note(trace);
  system.device = device::with_harvesting_of(own.tiles_of({}), std::move(system.device));
  if (log.clock_mhz > 0) system.device.constants.set_clock(log.clock_mhz.value_or(0) / 1000);
  log.complete_events(files, system.device, trace);
  trace::normalise(trace, system.device,
                   {chooser_.clocks_synced(), options_.saturated_bytes,
                    [&] { return own.has_large_sizes || survey_->whole_run().has_large_sizes; }});
  log.add_compute_spans(files, trace);
  trace::add_reported_spans(files, system.device.constants.clock_ghz, trace);
  trace.warnings.merge(files.warnings);
  run::OpLabel label = label_of(files, trace.op_name.empty() ? "UnknownOP" : trace.op_name);
  return {std::move(trace), std::move(system), std::move(label), survey_};
}

npe::Program Loader::load_workload(const JsonNode& root, const trace::OpFiles& files) const {
  const std::string origin =
      files.files.empty() ? "workload" : files.files.front().path.filename().string();
  const program::Workload workload = program::read_workload(root, origin);
  std::vector<Coord> tiles;
  for (const program::WorkloadTransfer& transfer : workload.transfers) {
    tiles.insert(tiles.end(), {transfer.source, transfer.destination,
                               transfer.multicast_end.value_or(transfer.destination)});
  }
  Warnings warnings = files.warnings;
  program::Program program =
      program::workload_program(workload, chooser_.choose({}, tiles, warnings));
  reconstruct::Evidence evidence;
  evidence.measured_cycles = workload.golden_cycles;
  return run::make_program(std::move(program), label_of(files, origin), std::move(warnings), {}, {},
                           std::move(evidence));
}

npe::Program Loader::load_program(const JsonNode& root, const trace::OpFiles& files) const {
  const auto named = program::program_device(root);
  const std::filesystem::path folder = files.files.front().path.parent_path();
  Warnings warnings = files.warnings;
  const device::System system =
      named && !options_.device
          ? device::make_system(device::load_device(
                device::is_builtin_device(*named) ? *named : (folder / *named).string()))
          : chooser_.choose({}, {}, warnings);
  return run::make_program(program::read_program(root, system), label_of(files, ""),
                           std::move(warnings));
}

npe::Program Loader::load_op(const JsonNode& root, const trace::OpFiles& files) const {
  const std::filesystem::path& file = files.files.front().path;
  ops::Op call = ops::read_op(root);
  if (options_.position) ops::name_inputs(call.function, call.attributes->signature(), call.inputs);
  for (kernels::Input& input : call.inputs) {
    if (input.name == "cur_pos_tensor" && options_.position) input.values = {*options_.position};
  }
  const std::string name = options_.device ? "" : ops::device_named(root, file.parent_path());
  std::unique_lock held(mutex_);
  if (!targets_.contains(name))
    targets_.try_emplace(name, options_.device ? *options_.device : npe::Device(name),
                         options_.kernel_costs, options_.ttnn_release);
  const npe::Target target = targets_.at(name);
  held.unlock();
  const npe::Op op(
      std::make_shared<const ops::DeviceOp>(std::move(call), target, file.filename().string()));
  run::OpLabel label = label_of(files);
  if (label.name == "op") label.name = op.function();
  return run::make_program(op, std::move(label));
}

void Loader::add_if_beside(const trace::OpFiles& files, Replay replay, const Control& control,
                           LoadedTrace& own) const {
  try {
    LoadedTrace other = read_trace(files, control);
    const std::optional<Cycle> start = trace::start_beside(own.trace, other.trace);
    if (!start || other.system.device.name != own.system.device.name) return;
    reconstruct::Reconstruction alone = reconstruct::reconstruct(other.trace, other.system, replay,
                                                                 {.keep_details = false}, control);
    own.neighbours.push_back({other.label.name,
                              std::make_shared<const program::Program>(std::move(alone.program)),
                              *start});
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): its own analysis reports it.
  }
}

npe::Program Loader::load(const trace::OpFiles& files, Replay replay, const RunOptions& options,
                          const Control& control, std::span<const graph::Neighbour> near) const {
  const std::filesystem::path& first = files.files.front().path;
  if (first.filename().string().ends_with(".npeviz.zst"))
    throw InputError(fmt::format("{}: {}", first.filename().string(), kTimelineProblem));
  if (files.files.size() > 1 || !trace::holds_json_object(first)) {
    LoadedTrace own = read_trace(files, control);
    for (const graph::Neighbour& other : near) add_if_beside(other.files, replay, control, own);
    return reconstruct_op(std::move(own), replay, options, control);
  }
  const Json document = read_json(first);
  const JsonNode root(document, first.filename().string());
  if (root.find("op") || document.value("format", Json()) == "npe-op") return load_op(root, files);
  if (root.find("phases")) return load_workload(root, files);
  if (root.find("noc_transfers") || root.find("timestep_data")) root.fail(kTimelineProblem);
  if (!root.find("format") && !root.find("kernels")) {
    root.fail(
        "not a trace (a JSON list), a workload (with 'phases'), a program (with 'kernels') or an "
        "op (with 'op')");
  }
  return load_program(root, files);
}

npe::Program reconstruct_op(LoadedTrace loaded, Replay replay, const RunOptions& options,
                            const Control& control) {
  auto [program, evidence, outcome, ideal] = reconstruct::reconstruct(
      loaded.trace, loaded.system, replay, options, control, std::move(loaded.neighbours));
  evidence.tiles_at_work = [survey = loaded.run_survey, chips = program.chips] {
    return survey->whole_run().tiles_of(chips);
  };
  const auto steps = std::make_shared<const program::Program>(std::move(program));
  evidence.flushes_fit = reconstruct::flush_test(steps, evidence, outcome);
  npe::Program op = run::make_program(steps, std::move(loaded.label),
                                      std::move(loaded.trace.warnings), std::move(evidence));
  op.data().remember(std::move(outcome), std::move(ideal));
  return op;
}

}  // namespace npe::detail::analysis
