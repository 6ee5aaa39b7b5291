#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "npe/pipeline.hpp"

namespace npe {
namespace detail::analysis {
struct LoadedOps;
}

/// One input of a call.
struct Edge {
  std::int64_t tensor = 0;  ///< An index into OpSet::tensors().
  bool is_known = false;    ///< Otherwise it was inferred, as all the edges of an ops report are.
  NPE_FIELDS(tensor, is_known)
};

/// One launch of an op on one chip, with what was measured of it.
struct Call {
  std::string name;
  int chip = 0;
  std::optional<std::int64_t> id;          ///< The profiler's. A call on the host has none.
  std::optional<std::int64_t> report_row;  ///< Counted from 0 below the header.
  std::vector<Edge> inputs;
  std::vector<std::int64_t> outputs;  ///< Indices into OpSet::tensors().
  std::optional<double> kernel_ns;
  std::optional<double> gap_ns;  ///< Since the call before it on its chip.
  std::optional<double> host_ns;
  std::optional<double> host_start;  ///< The calls of one launch on several chips share it.
  std::optional<std::uint64_t>
      metal_trace_id;                    ///< Of a replay: its trace times 2^32, plus its session.
  std::optional<std::string> source;     ///< As `file:line`, where a graph tells.
  std::optional<std::int64_t> l1_bytes;  ///< Of all tensors on one core as it runs, likewise.
  NPE_FIELDS(name, chip, id, report_row, metal_trace_id, inputs, outputs, kernel_ns, gap_ns,
             host_ns, host_start, source, l1_bytes)
};

/// A tensor of a run. It lives from its producer to its last user, which index OpSet::calls().
struct RunTensor {
  TensorSpec spec;
  std::optional<std::int64_t> producer;  ///< None for weights, and for the run's inputs.
  std::vector<std::int64_t> users;
  std::optional<std::int64_t> alias_of;  ///< The tensor that its producer updated in place.
  /// The first call after it is freed, where known.
  std::optional<std::int64_t> freed_before = std::nullopt;
  NPE_FIELDS(spec, producer, users, alias_of, freed_before)
};

/// Calls that are analysed as one: equal rows of a report, or the chips of one traced op.
struct DistinctOp {
  std::string name;
  std::optional<std::int64_t> id;
  std::vector<std::int64_t> calls;  ///< Indices into OpSet::calls().
  std::optional<Op> op;             ///< Of a report's rows that have a model.
  NPE_FIELDS(name, id, calls, op)
};

/// Which part of a run to take, and which of its ops. An empty list lets all through. docs/runs.md
/// gives the part that is taken by default.
// NOLINTBEGIN(readability-redundant-member-init): callers may then omit any field.
struct Selection {
  std::vector<std::string> names = {};  ///< In any letter case, and with `*` and `?`.
  std::vector<std::int64_t> ids = {};
  std::vector<int> chips = {};
  std::optional<std::int64_t> execution = {};  ///< Only the n-th pass, counted from 1.
  std::optional<std::string> start_signpost = {};
  std::optional<std::string> end_signpost = {};
  bool ignore_signposts = false;
  NPE_FIELDS(names, ids, chips, execution, start_signpost, end_signpost, ignore_signposts)
};
// NOLINTEND(readability-redundant-member-init)

/// A whole run: its calls in order, the tensors between them, and its distinct ops. Immutable,
/// cheap to copy and safe to share between threads.
class OpSet {
 public:
  explicit OpSet(std::shared_ptr<const detail::analysis::LoadedOps> data)
      : data_(std::move(data)) {}
  /// From an ops report, a graph, a profiler's output folder, or trace, op, workload and program
  /// files. Those files are read when their ops are needed.
  explicit OpSet(const std::filesystem::path& path, const ReadOptions& options = {},
                 const Selection& selection = {});

  const std::vector<Call>& calls() const;
  const std::vector<RunTensor>& tensors() const;
  /// Those that can be simulated, and how many they are.
  std::vector<DistinctOp> ops() const;
  std::size_t size() const;
  /// A report's rows that have no model.
  std::vector<UnmodelledOp> unmodelled() const;

  /// The same run, with another selection in place of its own. Throws InputError if none is left.
  OpSet selected(const Selection& selection) const;
  /// The program of one of ops().
  Program program(std::size_t index, Replay replay = Replay::closed, const RunOptions& options = {},
                  const Control& control = {}) const;
  const detail::analysis::LoadedOps& data() const { return *data_; }

 private:
  std::shared_ptr<const detail::analysis::LoadedOps> data_;
};

}  // namespace npe
