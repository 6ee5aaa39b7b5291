#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/script.hpp"
#include "npe/op_set.hpp"
#include "support/thresholds.hpp"
#include "trace/folder.hpp"

namespace npe::detail::graph {

constexpr std::string_view kRecoveredTime =
    "a stale start stamp made the duration far too long, so the time from the first to the last "
    "start was taken off it";

/// Where a call comes from.
struct Origin {
  std::size_t line = 0;      ///< Of a report.
  std::size_t likeness = 0;  ///< Equal for the calls that one line of a script makes in each pass.
  std::int64_t previous = -1;  ///< The call before it on its chip, since which its gap is counted.
  bool is_on_device = true;
  /// What is wrong with its time.
  std::string_view damage = {};                    // NOLINT(readability-redundant-member-init)
  double traced_gap_ns = threshold::kTracedGapNs;  ///< Before it, under a Metal trace.
};

struct Signpost {
  std::string name;
  std::int64_t report_row = 0;
};

/// A run's calls in order, and the tensors between them.
struct Flow {
  std::vector<Call> calls;
  std::vector<Origin> origins;
  std::vector<RunTensor> tensors;
  std::vector<Signpost> signposts;
  std::string file_name;    ///< Of its report.
  bool is_measured = true;  ///< A graph's calls have no times to lack.
  Script script = {};       // NOLINT(readability-redundant-member-init)

  bool is_on_device(std::size_t call) const { return origins[call].is_on_device; }
};

// NOLINTBEGIN(readability-redundant-member-init): callers may then omit any field.

/// An op that may have run at the same time as another.
struct Neighbour {
  /// As a node's. Only reading the traces tells whether, and when, theirs overlap.
  trace::OpFiles files;
  std::optional<npe::Op> op = {};  ///< Of a report's row, which started this long after the other.
  double start_ns = 0;
};

/// Calls that are analysed as one.
struct Node {
  /// Its name and id, and the files that hold it. A report's op has its first row as its file.
  trace::OpFiles files;
  std::vector<std::int64_t> calls = {};
  /// The model of its rows, or the reason why they have none. An op with files needs neither.
  std::optional<npe::Op> op = {};
  std::string reason = {};
  std::vector<Warning> warnings = {};  ///< About its measurements.
  // Of a report's op, for its shares of the peaks.
  std::optional<OpFacts> facts = {};
  std::optional<double> dram_bytes = {};
  double dram_bytes_per_ns = 0;
  std::optional<double> math_ns = {};
  std::optional<double> floor_ns = {};  ///< Of one without a model.
  std::vector<Neighbour> neighbours = {};
};

/// What an npe::OpSet says of its run.
struct OpSet {
  std::shared_ptr<const Flow> flow;
  bool is_report = false;  ///< Its ops are rows, and have no files of their own.
  std::vector<Node> ops = {};
  std::vector<Node> unmodelled = {};
  std::optional<std::string> target = {};

  // The part of the run that a selection has taken.
  std::vector<std::int64_t> taken = {};  ///< Its calls on devices.
  std::string taken_text = {};
  std::vector<std::string> notes = {};
  std::vector<std::string> problems = {};
  bool is_selection = false;  ///< Of only some of that part's ops.
  double left_out_ns = 0;     ///< As RunTotal's.

  /// Gives a report's op the id and the place of its first call.
  void label(Node& node) const;
  /// One of the measurements of the node's calls, where they have it.
  std::vector<double> measured(const Node& node, std::optional<double> Call::* field) const;
};

// NOLINTEND(readability-redundant-member-init)

using Label = std::pair<std::string, std::optional<std::int64_t>>;  ///< An op's name and id.

/// The positions of the ops that pass the filters by name, id and execution.
std::vector<std::size_t> select(const std::vector<Label>& ops, const Selection& selection);
[[noreturn]] void fail_to_select(const std::vector<Label>& ops);

/// Throws InputError if no op is left.
OpSet selected(const OpSet& set, const Selection& selection);

/// Gives each op its neighbours. A report's equal rows become different ops if theirs differ.
void find_neighbours(OpSet& set);

/// An op's equal rows, and the mean of their times.
UnmodelledOp unmodelled_op(const OpSet& set, const Node& node);

/// Adds what the profiler's report says of an op to its result, with a warning if the two disagree.
void add_measurements(const OpSet& set, const Node& node, OpResult& result);

/// The median time of the rows that take about as long as the first. The profiler repeats a cached
/// program's first shapes for later calls with other ones.
std::optional<double> trusted_ns(const OpSet& set, const Node& node);

}  // namespace npe::detail::graph
