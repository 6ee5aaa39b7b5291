#pragma once

#include <optional>
#include <string>
#include <vector>

#include "npe/plan.hpp"

// A run as the search sees it: the user's own calls in order, and the tensors between them.
namespace npe::detail::search {

constexpr std::size_t kNone = SIZE_MAX;

/// Where a tensor may lie.
enum class Hold : std::uint8_t {
  anywhere,
  interleaved,  ///< The script takes a view of it, which shards would turn into a copy.
  in_place      ///< It is written in place, or the script asks where it lies.
};

struct Tensor {
  TensorSpec spec;
  std::size_t producer = kNone;  ///< A step. None for what the run begins with.
  std::size_t slot = 0;          ///< Among that step's outputs.
  std::size_t made_at = 0;
  std::size_t freed_at = kNone;  ///< The first step at which its memory is free again.
  std::size_t last_use = 0;
  std::size_t uses = 0;
  std::int64_t l1_bytes = 0;  ///< As it lies.
  Hold hold = Hold::anywhere;
  bool is_deallocated = false;  ///< By a call, and so with all its aliases.
  bool is_inferred = false;
  NPE_FIELDS(spec, producer, slot, made_at, freed_at, last_use, uses, l1_bytes, hold,
             is_deallocated, is_inferred)
};

struct Use {
  TensorSpec spec;  ///< As the step takes it.
  std::size_t tensor = kNone;
  std::size_t call = 0;  ///< Among the step's.
  std::string key = {};  // NOLINT(readability-redundant-member-init)
  bool is_named = false;
  NPE_FIELDS(spec, tensor, call, key, is_named)
};

/// A device op that a step launches, as the run stands.
struct DeviceCall {
  std::string name;
  std::optional<npe::Op> op;
  std::vector<std::int64_t> nodes;  ///< Of the selected ops, those that run it on some chip.
  double weight = 0;                ///< How often the part of the run that was taken waits for it.
  std::optional<double> measured_ns;
  double gap_ns = 0;                     ///< Before it, as far as launching it is the cause.
  std::optional<std::int64_t> position;  ///< Among the calls of the run's total.
  NPE_FIELDS(name, op, nodes, weight, measured_ns, gap_ns, position)
};

enum class StepKind : std::uint8_t {
  editable,
  conversion,       ///< It only changes a tensor's memory.
  idle_conversion,  ///< It would, but the tensor lies there already.
  fixed,            ///< Its inputs can be converted back for it.
  sealed,           ///< Not even that, since no call of the script is known for it.
  host              ///< It launches nothing.
};

struct Step {
  StepKind kind = StepKind::host;
  std::size_t site = 0;  ///< Steps of one site take one decision.
  std::optional<npe::Op> op;
  std::vector<Use> inputs;  ///< If it has an op, then that op's.
  std::vector<std::size_t> outputs;
  std::vector<DeviceCall> launches;
  std::vector<PlannedCall> calls;
  std::optional<std::string> source;
  std::int64_t other_l1_bytes = 0;  ///< What ttnn itself holds from then on.
  bool frees_input = false;
  NPE_FIELDS(kind, site, op, inputs, outputs, launches, calls, source, other_l1_bytes, frees_input)

  double weight() const { return launches.empty() ? 0 : launches.front().weight; }
};

struct Steps {
  std::vector<Step> steps;
  std::vector<Tensor> tensors;
  std::optional<std::int64_t> l1_bytes;  ///< What the device offers of each core, where known.
  bool is_script = false;                ///< Otherwise a tensor is taken to die at its last use.
  NPE_FIELDS(steps, tensors, l1_bytes, is_script)

  /// Numbers the sites in the order in which they first run, and finds each tensor's producer and
  /// uses. Call it after changing the steps.
  void link();
  /// The steps of each site.
  std::vector<std::vector<std::size_t>> sites() const;
};

/// Whether an op does nothing but move a tensor to another memory.
bool only_converts(const npe::Op& op);
/// Whether two specs could describe one tensor, at whatever rank.
bool is_alike(const TensorSpec& left, const TensorSpec& right);

}  // namespace npe::detail::search
