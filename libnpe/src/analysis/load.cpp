#include <nlohmann/json.hpp>

#include "analysis/op.hpp"
#include "device/config.hpp"
#include "program/program_file.hpp"
#include "program/replay.hpp"
#include "program/workload.hpp"
#include "trace/json_records.hpp"
#include "trace/normalise.hpp"
#include "trace/reader.hpp"

namespace npe::detail {
namespace {

LoadedOp load_trace(const OpFiles& files, const SystemChooser& chooser,
                    const AnalyzeOptions& options, const std::stop_token& stop,
                    bool keep_recorded) {
  Trace trace;
  for (const OpFile& file : files.files)
    read_trace_file(file.path, file.chip, trace, stop, options.jobs);
  LoadedOp op;
  op.system = chooser.choose(trace);
  normalise(trace, op.system.device, {chooser.clocks_synced(), options.saturated_bytes});
  op.program = replay_program(trace, op.system, options.replay, keep_recorded);
  op.result.name = trace.op_name.empty() ? "UnknownOP" : trace.op_name;
  op.warnings = std::move(trace.warnings);
  return op;
}

LoadedOp load_workload(const JsonNode& root, const std::string& origin,
                       const SystemChooser& chooser) {
  const Workload workload = read_workload(root, origin);
  std::vector<Coord> tiles;
  for (const WorkloadTransfer& transfer : workload.transfers) {
    tiles.insert(tiles.end(), {transfer.source, transfer.destination,
                               transfer.multicast_end.value_or(transfer.destination)});
  }
  Warnings warnings;
  const System& system = chooser.choose({}, tiles, warnings);
  LoadedOp op = written_op(system, workload_program(workload, system.device), origin);
  op.warnings = std::move(warnings);
  return op;
}

LoadedOp load_program(const JsonNode& root, const std::filesystem::path& file,
                      const SystemChooser& chooser, const AnalyzeOptions& options) {
  const auto named = program_device(root);
  Warnings warnings;
  System system;
  if (named && options.device.empty()) {
    system = make_system(
        load_device(is_builtin_device(*named) ? *named : (file.parent_path() / *named).string()));
  } else {
    system = chooser.choose({}, {}, warnings);
  }
  LoadedOp op = written_op(system, read_program(root, system), "");
  op.warnings = std::move(warnings);
  return op;
}

LoadedOp load_document(const std::filesystem::path& file, const SystemChooser& chooser,
                       const AnalyzeOptions& options) {
  const Json document = read_json(file);
  const JsonNode root(document, file.filename().string());
  if (root.find("phases")) return load_workload(root, file.filename().string(), chooser);
  if (!root.find("format") && !root.find("kernels")) {
    root.fail(
        "not a trace (a JSON list), a workload (with 'phases') or a program (with 'kernels')");
  }
  return load_program(root, file, chooser, options);
}

}  // namespace

LoadedOp written_op(System system, Program program, std::string name) {
  LoadedOp op{std::move(system), std::move(program), {}, {}};
  op.result.name = std::move(name);
  return op;
}

LoadedOp load_op(const OpFiles& files, const SystemChooser& chooser, const AnalyzeOptions& options,
                 const std::stop_token& stop, bool keep_recorded) {
  const std::filesystem::path& first = files.files.front().path;
  LoadedOp op = files.files.size() == 1 && holds_json_object(first)
                    ? load_document(first, chooser, options)
                    : load_trace(files, chooser, options, stop, keep_recorded);
  if (!files.name.empty()) op.result.name = files.name;
  op.result.id = files.id;
  op.result.metal_trace_id = files.metal_trace_id;
  for (const OpFile& file : files.files) op.result.files.push_back(file.path.filename().string());
  op.warnings.merge(files.warnings);
  return op;
}

}  // namespace npe::detail
