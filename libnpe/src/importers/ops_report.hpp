#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "npe/op_set.hpp"

namespace npe::detail::importers {

/// The cells that say what was called, which equal rows share. Nothing measured is among them.
struct CallCells {
  std::string code;  ///< The op's name in lower case, without the endings that releases add.
  std::string attributes;
  std::string fidelity;
  std::string compute_kernels;
  std::string data_kernels;
  std::optional<std::int64_t> cores;
  bool is_on_device = true;
  std::vector<TensorSpec> inputs;  ///< Their shards are left open.
  std::vector<TensorSpec> outputs;
  std::string problem;  ///< Why its tensors cannot be read.
};

struct ReportRow {
  Call call;  ///< Without its tensors.
  std::size_t line = 0;
  std::size_t cells = 0;  ///< An index into OpsReport::cells.
  std::optional<std::uint64_t> metal_trace_id;
  double compute_ns = 0;  ///< Of its longest compute thread.
  std::string problem;    ///< Why a number of it cannot be read.
};

/// One of tt-metal's `ops_perf_results` reports. Their columns vary by release, so all go by name.
struct OpsReport {
  /// Throws InputError, with the line, if the table or an id in it cannot be read.
  explicit OpsReport(std::filesystem::path file);

  std::filesystem::path path;
  std::vector<ReportRow> rows;  ///< Without the totals and notes that people add.
  std::vector<CallCells> cells;
  bool has_calls = false;  ///< It has columns for the ops' codes and tensors.
  bool has_program_hash = false;
  std::set<std::string> archs;
  std::int64_t most_cores = 1;
  /// The chip that the measured clock points to. Never for a prediction, which reads no time.
  std::optional<std::string> clocked_arch;
};

/// The newest report in a profiler's output folder, given that folder, its `.logs` or a trace.
/// Without an `ops_perf_results` report, it is the device report that lies beside the traces.
std::optional<std::filesystem::path> find_report(const std::filesystem::path& path);

/// The report that `path` is, or that a folder holds in place of traces.
std::optional<std::filesystem::path> report_to_model(const std::filesystem::path& path);

}  // namespace npe::detail::importers
