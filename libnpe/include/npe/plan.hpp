#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "npe/op_set.hpp"

namespace npe {

struct CallArgument {
  std::string key;   ///< Its position, as a number, or its keyword.
  std::string text;  ///< As the script writes it.
  NPE_FIELDS(key, text)
};

/// A place at which a script calls ttnn, with tensors of one set of shapes.
struct CallSite {
  std::string key;       ///< What a running script's call is recognised by.
  std::string function;  ///< Such as "ttnn.linear".
  std::string source;
  std::string code;    ///< Empty if it could not be read.
  std::string target;  ///< The `x` of `x += y`.
  std::vector<CallArgument> arguments;
  std::optional<std::string> memory_key;  ///< The argument that takes its output's memory config.
  std::string caller;            ///< The line that first called the function which holds it.
  std::int64_t other_sites = 0;  ///< At the same place, with other shapes or arguments.
  NPE_FIELDS(key, function, source, code, target, arguments, memory_key, caller, other_sites)
};

/// One of the calls that an entry replaces. It has several if it fuses them.
struct PlannedCall {
  /// "call" for the one that takes the others in, or what this one becomes of it: "bias",
  /// "residual", "activation" or "input_activation".
  std::string role;
  std::optional<CallSite> site;      ///< Only a graph has it.
  std::optional<TensorSpec> result;  ///< As the script sees it.
  std::string chained_key;           ///< Its argument that is the result of the call before.
  NPE_FIELDS(role, site, result, chained_key)
};

struct PlannedInput {
  TensorSpec before;
  TensorSpec after;
  std::int64_t call = 0;  ///< An index into PlanEntry::calls.
  std::string key;        ///< Of that call's argument, where it is known.
  /// "as_is", "converted" before each call, or "laid_out" once as it is loaded.
  std::string arrival;
  bool is_freed = false;  ///< After the call, to make room in L1.
  bool is_inferred = false;
  NPE_FIELDS(before, after, call, key, arrival, is_freed, is_inferred)
};

/// One edit, for all the calls that a line of the script or a report's equal rows make. Times are
/// of all of them.
struct PlanEntry {
  std::string name;
  std::optional<std::string> source;
  std::vector<PlannedCall> calls;
  /// For each device op that it replaces, the indices into OpSet::ops() of all that run it.
  std::vector<std::vector<std::int64_t>> replaced;
  std::int64_t count = 0;
  std::optional<Op> before;        ///< With what it fuses. None for a call that has no model.
  std::optional<Op> after;         ///< None if the op itself stays as it is, or is a conversion.
  Change change;                   ///< From one to the other.
  std::vector<std::string> steps;  ///< The same in words.
  bool is_conversion = false;
  std::vector<PlannedInput> inputs;
  std::optional<TensorSpec> output;
  std::optional<TensorSpec> stored;  ///< What the output is converted to.

  double time_ns = 0;  ///< Measured, where it was.
  bool is_measured = false;
  double planned_ns = 0;
  std::array<double, 2> planned_range_ns{};
  double conversion_ns = 0;
  double added_gaps_ns = 0;  ///< Negative if it launches fewer ops.
  NPE_FIELDS(name, source, calls, replaced, count, before, after, change, steps, is_conversion,
             inputs, output, stored, time_ns, is_measured, planned_ns, planned_range_ns,
             conversion_ns, added_gaps_ns)
};

/// A gain beyond the plan's, which needs the model to be written otherwise.
struct Rewrite {
  std::string kind;  ///< "fold", "attention" or "heads".
  std::string text;
  std::vector<std::string> sources;
  double gain_ns = 0;
  NPE_FIELDS(kind, text, sources, gain_ns)
};

/// Tensors that go from one entry's call to another's. With only one of the two taken, they need
/// other conversions than the entries count.
struct Handover {
  std::optional<std::int64_t> producer;  ///< An index into RunPlan::entries.
  std::optional<std::int64_t> consumer;
  double producer_only_ns = 0;
  double consumer_only_ns = 0;
  NPE_FIELDS(producer, consumer, producer_only_ns, consumer_only_ns)
};

/// What something takes of one core's L1, with and without the entry that decides it.
struct L1Use {
  std::string label;
  std::string kind;  ///< "tensor", "copy" for a conversion's, or "buffers" for a call's own.
  std::optional<std::string> source;
  std::int64_t first_call = 0;  ///< An index into RunTotal::calls.
  std::int64_t last_call = 0;
  std::optional<std::int64_t> entry;
  std::int64_t bytes = 0;
  std::int64_t planned_bytes = 0;
  NPE_FIELDS(label, kind, source, first_call, last_call, entry, bytes, planned_bytes)
};

struct RunPlan {
  RunTotal run;
  double total_ns = 0;  ///< With the gaps, and measured where it was.
  double unmodelled_ns = 0;
  std::vector<PlanEntry> entries;  ///< In the order of the run.
  std::vector<Rewrite> rewrites;
  std::vector<Warning> warnings;  ///< About what was measured.
  std::int64_t sites = 0;         ///< Those with a model, of which so many were searched.
  std::int64_t searched = 0;
  std::int64_t not_understood = 0;
  std::vector<Handover> handovers;
  std::vector<L1Use> l1_uses;
  std::int64_t l1_bytes = 0;  ///< Of a core, that tensors and circular buffers may take.
  /// It is of one op, whose tensors are taken to lie wherever it wants them.
  bool is_alone = false;
  NPE_FIELDS(run, total_ns, unmodelled_ns, entries, rewrites, warnings, sites, searched,
             not_understood, handovers, l1_uses, l1_bytes, is_alone)
};

// NOLINTBEGIN(readability-redundant-member-init): callers may then omit any field.
struct PlanOptions {
  bool lower_precision = false;  ///< Matmuls may get bfloat8_b weights and HiFi2.
  std::int64_t reserved_l1_bytes = 0;
  std::optional<std::int64_t> most_ops = {};  ///< Only so many of the longest are searched.
  Model model = Model::fast;
  /// Another device or other constants, for which the run is planned instead.
  Change chip = {};
  NPE_FIELDS(lower_precision, reserved_l1_bytes, most_ops, model, chip)

  /// Calls estimate() or rough_estimate() for a batch of device ops, for example on other machines.
  std::function<std::vector<Estimate>(const std::vector<Op>&, bool is_rough)> estimate = {};
};
// NOLINTEND(readability-redundant-member-init)

/// New memories for a run's tensors and new configs for its calls. Throws InputError unless the run
/// is a graph or an ops report.
RunPlan plan(const OpSet& ops, const PlanOptions& options = {}, const Control& control = {});
/// Of one op by itself. Its entry is the op's first advice, and the best that `tune` finds.
RunPlan plan(const Op& op, const PlanOptions& options = {}, const Control& control = {});

}  // namespace npe
