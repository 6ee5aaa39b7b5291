#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/kernel_set.hpp"
#include "kernels/target.hpp"
#include "support/json_node.hpp"
#include "support/warnings.hpp"

namespace npe::detail::ops {

// Op models are written in the kernels' terms.
using kernels::ComputeKernel, kernels::CoreOrder, kernels::DataKernel, kernels::Fidelity,
    kernels::KernelSet, kernels::Launch, kernels::Math, kernels::OlderKernel, kernels::Pass,
    kernels::Pipeline, kernels::PlacedTensor, kernels::Share, kernels::Shares;

struct DeviceOp;
struct ReportedCall;
class Attributes;

// NOLINTBEGIN(readability-redundant-member-init): callers may then omit any field.

/// What the caller asks of one output. The op chooses the rest.
struct OutputChoice {
  std::optional<DataType> dtype = {};
  std::optional<MemoryConfig> memory = {};
  std::optional<Shape> shape = {};
  std::optional<std::int64_t> input = {};  ///< The one that it updates in place.
  NPE_FIELDS(dtype, memory, shape, input)
};

/// The keys of an op file that every op has, besides its tensors.
struct Settings {
  std::optional<Core> compute_grid = {};
  std::optional<Fidelity> fidelity = {};
  std::optional<bool> fp32_dest_acc = {};
  std::optional<bool> packer_l1_acc = {};
  std::optional<bool> dst_full_sync = {};
  std::optional<bool> approximate = {};
  std::vector<std::string> activations = {};
  std::vector<OlderKernel> older_kernels = {};
  std::optional<bool> extrapolate = {};
  std::optional<bool> traced = {};
  NPE_FIELDS(compute_grid, fidelity, fp32_dest_acc, packer_l1_acc, dst_full_sync, approximate,
             activations, older_kernels, extrapolate, traced)
};

/// A call as its caller made it. What it leaves open stays open.
struct Op {
  std::string function;
  std::shared_ptr<const Attributes> attributes;
  std::vector<kernels::Input> inputs = {};  ///< Those without a name get one by their position.
  std::vector<OutputChoice> outputs = {};
  Settings settings = {};

  /// Equal for equal calls, and only for those.
  std::string content() const;
};

/// One of an op's input tensors.
struct Parameter {
  enum Kind : std::uint8_t {
    required,
    optional,
    like_first,  ///< Optional, and taken by position only by a tensor of the first one's shape.
    repeated
  };
  std::string_view name;
  Kind kind = required;
};

/// An op's names, and how general changes apply to it.
struct Signature {
  std::vector<std::string_view> functions;
  /// A report's codes, in lower case and without "DeviceOperation", each with its function.
  std::vector<std::pair<std::string_view, std::string_view>> op_codes;
  std::vector<Parameter> inputs = {{"input_tensor"}};
  std::vector<std::string_view> positional = {};  ///< The keys that follow them in ttnn's call.
  /// The attributes of a report's row that it reads, or that change no time, with spaces between
  /// them. "key=value" allows only that value. Any other attribute must be at its default.
  std::string_view report_keys = {};
  bool has_weights = false;   ///< Its other inputs do not follow the first into shards.
  bool suits_shards = false;  ///< It works within any shards, so the search tries them.
  bool keeps_types = false;   ///< Its types are its purpose or its rule, so a what-if leaves them.
  bool takes_activations = false;
  bool reads_values = false;                       ///< Those of an input steer its kernels.
  bool prepares_weights = false;                   ///< Its other inputs may be on the host.
  bool shards_in_rectangle = false;                ///< Shards that are left open must fill one.
  std::string_view family = "layout";              ///< Ops of one family share a range of error.
  std::vector<std::string_view> config_keys = {};  ///< Those of Change::config that it takes.
};

/// What the search may change of one op.
struct Freedom {
  bool moves_tensors = true;
  bool lays_out_weights = false;  ///< Nothing else reads them, so they may lie as it likes.
  bool lowers_precision = false;
  bool is_alone = false;                   ///< No other op depends on the shapes of its tensors.
  std::vector<MemoryConfig> offered = {};  ///< Shards in which the ops before can leave its input.
};

// NOLINTEND(readability-redundant-member-init)

/// A change that the search may try. An op with too many to lower gives the two figures itself.
struct Candidate {
  Change change;
  double likely_cycles = 0;
  std::int64_t buffer_bytes = 0;
};

/// An op's own arguments, with its rules and its kernels. Each op derives from Definition, in
/// ops/definition.hpp. A rule that is broken throws InputError.
class Attributes {
 public:
  virtual ~Attributes() = default;

  virtual const Signature& signature() const = 0;
  /// Takes its arguments from a report's row, and may correct the row's tensors and function.
  virtual void from_report(ReportedCall& /*call*/) {}
  /// Where shards that are left open lie, if not on all the cores that ttnn may use.
  virtual std::optional<Core> shard_grid() const { return std::nullopt; }
  /// Checks the inputs, fills in its own defaults, and gives the outputs that ttnn makes unasked.
  virtual std::vector<TensorSpec> infer(const DeviceOp& op);
  /// ttnn's choices that depend on the outputs.
  virtual void choose(DeviceOp& /*op*/) {}
  /// The rules that only ttnn has, and the model could do without. An op that has run is spared.
  virtual void check(const DeviceOp& /*op*/) const {}
  /// The device ops that ttnn runs for the call, one after another, if there are several.
  virtual std::vector<Op> parts(const DeviceOp& /*op*/) const { return {}; }
  /// Takes its part of a change: the core grid, and the program config.
  virtual void change(const Change& change, const DeviceOp& before, Op& after);
  /// What the search may try. By default, the other layouts of its tensors.
  virtual std::vector<Candidate> candidates(const DeviceOp& op, const Freedom& freedom) const;
  virtual std::optional<double> flops(const Launch& /*op*/) const { return std::nullopt; }
  virtual void lower(KernelSet& kernels) const = 0;

  // Definition makes these from the op's NPE_FIELDS.
  virtual std::unique_ptr<Attributes> copy() const = 0;
  virtual std::vector<std::string> keys() const = 0;
  virtual void read(const JsonNode& root) = 0;
  virtual void write(Json& document) const = 0;
  virtual void append_content(std::string& content) const = 0;
};

/// What an npe::Op holds: a call on a target, checked, and with all that ttnn chooses.
struct DeviceOp : Launch {
  /// Throws InputError, which begins with `place`, where ttnn would refuse the call.
  DeviceOp(Op given, npe::Target on, std::string place);

  /// The first input with another shape, spread evenly over the same cores.
  TensorSpec like_first(const Shape& shape) const;
  /// A dimension of the first input, which may be counted from the end.
  std::size_t dimension(std::int64_t dim) const;
  /// Takes that kernel if the target's ttnn is older than release `first`.
  void before_release(int first, OlderKernel kernel);
  /// Where silicon is likely to lie, given the prediction.
  std::array<double, 2> range_around(double time) const;
  /// The most cores that its device offers to ttnn.
  Core widest_grid() const;
  /// Throws InputError if they reach beyond those.
  void require_cores(Core needed) const;
  /// Throws InputError, which names the rule, where ttnn would refuse a call that has not run.
  void check_rules() const;
  /// A call of another function on the same cores and in the same run, for one of its parts.
  Op part(std::string_view function, std::vector<kernels::Input> tensors) const;
  /// The call with nothing left open.
  Op pinned() const;

  Op call;
  npe::Target target;
  std::string origin;
  std::shared_ptr<const Attributes> attributes;  ///< With their defaults filled in.
  Core program_grid;                             ///< The cores that its program config names.
  std::string beyond_device;                     ///< What it needs and its device lacks.
  Warnings warnings;
  bool has_run = false;  ///< On a chip, so it fits in L1 whatever the model counts.

 private:
  void add_outputs(std::vector<TensorSpec> usual, Core shard_grid);
  void complete_shards(TensorSpec& spec, Core shard_grid) const;
  void choose_compute();
  void fit_grid();
};

inline bool is_within(Core grid, Core most) {
  return grid.column <= most.column && grid.row <= most.row;
}

/// An activation may have its parameters after it, as in "leaky_relu(0.1)".
inline std::string_view activation_name(std::string_view text) {
  return text.substr(0, text.find('('));
}

/// Gives each input its name, and puts them in the signature's order.
void name_inputs(const std::string& function, const Signature& signature,
                 std::vector<kernels::Input>& inputs);

/// Each op, with its default arguments.
const std::vector<std::shared_ptr<const Attributes>>& all_ops();
std::vector<std::string_view> all_functions();
/// A call of the function, in any letter case, with no arguments yet. Throws InputError.
Op call_of(std::string_view function);

}  // namespace npe::detail::ops
