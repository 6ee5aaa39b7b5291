#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/op_set.hpp"

namespace npe::detail::importers {

/// The cells that say what was called, which equal rows share. Nothing measured is among them.
struct CallCells {
  std::string name;
  std::string code;  ///< The op's name in lower case, without the endings that releases add.
  std::string attributes;
  std::string fidelity;
  std::string compute_kernels;
  std::string data_kernels;
  std::string factory;  ///< The program factory that a graph names.
  std::optional<std::int64_t> cores;
  std::optional<std::int64_t> available_cores;
  bool is_on_device = true;
  std::vector<TensorSpec> inputs;  ///< Their shards are left open.
  std::vector<TensorSpec> outputs;
  std::string problem;  ///< Why its tensors cannot be read.

  /// Whether its code holds one of the words.
  bool is(std::initializer_list<std::string_view> words) const {
    return std::ranges::any_of(
        words, [&](std::string_view word) { return code.find(word) != std::string::npos; });
  }
  /// Of an elementwise op, with that shape in place of its output's. What was broadcast stays so.
  CallCells with_shape(const Shape& shape) const;
};

struct ReportRow {
  Call call;  ///< Without its tensors.
  graph::Origin origin;
  std::size_t cells = 0;      ///< An index into OpsReport::cells.
  double compute_ns = 0;      ///< Of its longest compute thread.
  std::vector<Shape> values;  ///< Of each input, where a graph knows them.
  bool may_be_cached = true;
  std::string problem;  ///< Why a number of it cannot be read.
};

/// One of tt-metal's `ops_perf_results` reports. Their columns vary by release, so all go by name.
struct OpsReport {
  OpsReport() = default;
  /// Throws InputError, with the line, if the table or an id in it cannot be read.
  explicit OpsReport(std::filesystem::path file);

  bool has_column(std::string_view name) const;

  std::filesystem::path path;
  /// Without signposts, the recordings of Metal traces, and the totals and notes that people add.
  std::vector<ReportRow> rows;
  std::vector<graph::Signpost> signposts;
  std::vector<CallCells> cells;
  std::set<std::string> columns;  ///< In lower case.
  bool has_calls = false;         ///< It has columns for the ops' codes and tensors.
  std::string cores_problem;      ///< Why a count of cores cannot be read.
  std::size_t chips = 0;
  std::set<std::string> archs;
  std::int64_t most_cores = 1;
  /// The chip that the measured clock points to. Never for a prediction, which reads no time.
  std::optional<std::string> clocked_arch;
  std::vector<std::string> notes;  ///< As RunTotal's findings, and its problems.
  std::vector<std::string> problems;

  // Only a graph gives these.
  std::optional<graph::Flow> known_flow;
  std::optional<std::string> device;
  std::optional<std::string> ttnn_release;
};

/// As CallCells::code.
std::string code_of(std::string_view name);

inline bool is_workbook(std::string_view extension) {
  return extension == ".xlsx" || extension == ".xls" || extension == ".ods";
}

/// The newest report in a profiler's output folder, given that folder, its `.logs` or a trace.
/// Without an `ops_perf_results` report, it is the device report that lies beside the traces.
std::optional<std::filesystem::path> find_report(const std::filesystem::path& path);

/// The report that `path` is, or that a folder holds in place of traces.
std::optional<std::filesystem::path> report_to_model(const std::filesystem::path& path);

}  // namespace npe::detail::importers
