#include "search/fusion.hpp"

#include "ops/op.hpp"
#include "search/whole_call.hpp"

namespace npe::detail::search {
namespace {

// One step's output, which only a later step reads.
struct Joint {
  std::size_t earlier = 0;
  std::size_t later = 0;
  std::size_t input = 0;  // Of the later one.
};

bool is_binary(const ops::DeviceOp& op) {
  constexpr std::array kFunctions{"add", "sub", "subtract", "mul", "multiply"};
  return std::ranges::count(kFunctions, op.function) > 0;
}

bool is_product(const ops::DeviceOp& op) {
  return op.function == "matmul" && op.inputs[1].batches() == 1;
}

// The model of a call does not show all of its arguments, so it may have only these.
bool has_only(const Step& step, std::initializer_list<std::string_view> keys) {
  const auto is_known = [&](const CallArgument& argument) {
    return argument.key == "memory_config" || std::ranges::count(keys, argument.key) > 0;
  };
  const std::optional<CallSite>& site = step.calls[0].site;
  return step.calls.size() == 1 && (!site || std::ranges::all_of(site->arguments, is_known));
}

// A function of the script may be made of that device op and of more than its model shows.
bool is_called(const Step& step, std::initializer_list<std::string_view> names) {
  return std::ranges::all_of(step.calls, [&](const PlannedCall& call) {
    return !call.site || call.role != "call" ||
           std::ranges::count(names, short_name(*call.site)) > 0;
  });
}

bool is_binary_call(const Step& step, const ops::DeviceOp& op) {
  return is_binary(op) && op.call.settings.activations.empty() &&
         is_called(step, {"add", "sub", "subtract", "mul", "multiply"});
}

bool is_plain_sum(const Step& step, const ops::DeviceOp& op) {
  return op.function == "add" && op.inputs.size() == 2 && is_binary_call(step, op) &&
         has_only(step, {"0", "1"});
}

std::optional<std::string> activation_of(const Step& step) {
  if (!step.op || !has_only(step, {"0", "input_tensor", "fast_and_approximate_mode"}) ||
      !is_called(step, {"relu", "relu6", "silu", "gelu"}))
    return std::nullopt;
  return as_activation(*step.op);
}

class Fuser {
 public:
  explicit Fuser(Steps& run) : run_(run), sites_(run.sites()) {}

  void fuse_all() {
    for (std::size_t site = 0; site < sites_.size(); ++site) {
      const std::size_t inputs =
          sites_[site].empty() ? 0 : run_.steps[sites_[site][0]].inputs.size();
      for (std::size_t input = 0; input < std::min<std::size_t>(2, inputs); ++input) {
        if (fuse_site(site, input)) break;
      }
    }
    run_.link();
  }

 private:
  // All the calls of both sites, or none.
  bool fuse_site(std::size_t site, std::size_t input) {
    std::vector<std::pair<Joint, Step>> fused;
    for (const std::size_t later : sites_[site]) {
      const std::optional<Joint> joint = joint_at(later, input);
      std::optional<Step> step = joint ? joined(*joint) : std::nullopt;
      if (!joint || !step) return false;
      fused.emplace_back(*joint, std::move(*step));
    }
    const std::size_t other = run_.steps[fused[0].first.earlier].site;
    const auto is_other = [&](const auto& one) {
      return run_.steps[one.first.earlier].site == other;
    };
    if (other == site || sites_[other].size() != fused.size() ||
        !std::ranges::all_of(fused, is_other))
      return false;
    sites_[other].clear();
    sites_[site].clear();
    for (auto& [joint, step] : fused) {
      step.site = site;
      sites_[site].push_back(replace(joint, std::move(step)));
    }
    return true;
  }

  std::optional<Joint> joint_at(std::size_t later, std::size_t input) const {
    const Step& step = run_.steps[later];
    if (step.kind != StepKind::editable || input >= step.inputs.size() ||
        step.inputs[input].tensor == kNone)
      return std::nullopt;
    const Tensor& tensor = run_.tensors[step.inputs[input].tensor];
    if (tensor.producer == kNone || tensor.uses != 1 || tensor.hold != Hold::anywhere ||
        tensor.is_deallocated)
      return std::nullopt;
    const Step& before = run_.steps[tensor.producer];
    if (before.kind != StepKind::editable || before.outputs.size() != 1 ||
        before.weight() != step.weight() ||
        before.launches[0].nodes.empty() != step.launches[0].nodes.empty())
      return std::nullopt;
    return Joint{tensor.producer, later, input};
  }

  // The fused call reads them later than the script did.
  bool keeps_inputs(const Joint& joint) const {
    return std::ranges::all_of(run_.steps[joint.earlier].inputs, [&](const Use& use) {
      if (use.tensor == kNone) return true;
      const Tensor& tensor = run_.tensors[use.tensor];
      return tensor.hold != Hold::in_place &&
             (!tensor.is_deallocated || tensor.freed_at > joint.later + 1);
    });
  }

  // The few cores that multiply one row of tiles are slow at it, so there the next op takes it.
  bool is_better_before_next(const Joint& joint, const ops::DeviceOp& first) const {
    const Tensor& result = run_.tensors[run_.steps[joint.later].outputs[0]];
    const Step& next = run_.steps[result.last_use];
    return is_product(first) && first.output().page_rows() == 1 && result.uses == 1 && next.op &&
           next.op->data().inputs.size() == 2 && is_binary_call(next, next.op->data());
  }

  // The step that `main` becomes with the other one in it, if they are one of the known pairs.
  std::optional<Step> joined(const Joint& joint) const {
    const Step& earlier = run_.steps[joint.earlier];
    const Step& later = run_.steps[joint.later];
    if (!earlier.op || !later.op) return std::nullopt;
    const ops::DeviceOp& first = earlier.op->data();
    const ops::DeviceOp& second = later.op->data();
    if (first.output().type != second.output().type ||
        !is_alike(first.output(), second.inputs[joint.input]))
      return std::nullopt;
    const bool is_bare = first.call.settings.activations.empty();
    const bool takes_activation = (is_product(first) && is_called(earlier, {"matmul", "linear"})) ||
                                  is_binary_call(earlier, first) || first.function == "conv2d";
    if (const auto activation = activation_of(later);
        activation && is_bare && takes_activation && !is_better_before_next(joint, first)) {
      ops::Op call = first.call;
      call.settings.activations = {*activation};
      return made(joint, "activation", std::move(call), earlier.inputs);
    }
    if (!keeps_inputs(joint)) return std::nullopt;
    if (is_product(first) && is_bare && first.inputs.size() == 2 && is_plain_sum(later, second) &&
        is_called(earlier, {"matmul", "linear"}))
      return with_bias(joint, first);
    if (is_plain_sum(earlier, first) && second.attributes->signature().functions[0] == "layer_norm")
      return with_residual(joint, first, second);
    return with_input_activation(joint, second);
  }

  std::optional<Step> with_bias(const Joint& joint, const ops::DeviceOp& product) const {
    Use bias = run_.steps[joint.later].inputs[1 - joint.input];
    if (bias.spec.batches() * bias.spec.side(1) != 1 ||
        bias.spec.side(0) != product.output().side(0))
      return std::nullopt;
    ops::Op call = product.call;
    call.inputs.push_back({bias.spec});
    std::vector<Use> inputs = run_.steps[joint.earlier].inputs;
    bias.call = run_.steps[joint.earlier].calls.size();
    inputs.push_back(bias);
    return made(joint, "bias", std::move(call), std::move(inputs));
  }

  std::optional<Step> with_residual(const Joint& joint, const ops::DeviceOp& sum,
                                    const ops::DeviceOp& norm) const {
    if (joint.input != 0 || norm.input("residual_input_tensor") != nullptr ||
        sum.inputs[0].shape != sum.inputs[1].shape || sum.inputs[0].type != sum.inputs[1].type ||
        sum.inputs[0].type != sum.output().type)
      return std::nullopt;
    ops::Op call = norm.call;
    call.inputs[0].memory = sum.inputs[0].memory;
    call.inputs.insert(call.inputs.begin() + 1, {sum.inputs[1], "residual_input_tensor"});
    std::vector<Use> inputs = run_.steps[joint.earlier].inputs;
    for (const Use& use : std::span(run_.steps[joint.later].inputs).subspan(1))
      inputs.emplace_back(use).call = 1;
    return made(joint, "residual", std::move(call), std::move(inputs));
  }

  // The activation's call then hands its input on, so the script must not free that.
  std::optional<Step> with_input_activation(const Joint& joint, const ops::DeviceOp& binary) const {
    const Step& earlier = run_.steps[joint.earlier];
    const Step& later = run_.steps[joint.later];
    const auto activation = activation_of(earlier);
    if (!activation || binary.inputs.size() != 2 || !is_binary_call(later, binary) ||
        later.calls.size() > 1 || binary.inputs[joint.input].shape != binary.output().shape)
      return std::nullopt;
    ops::Op call = binary.call;
    call.settings.activations = {*activation};
    call.inputs[joint.input].memory = earlier.inputs[0].spec.memory;
    std::vector<Use> inputs = later.inputs;
    inputs[joint.input] = {earlier.inputs[0].spec, earlier.inputs[0].tensor, 0,
                           inputs[joint.input].key};
    for (Use& use : inputs) use.call = 1;
    return made(joint, "input_activation", std::move(call), std::move(inputs));
  }

  std::optional<Step> made(const Joint& joint, std::string_view role, ops::Op call,
                           std::vector<Use> inputs) const {
    const Step& earlier = run_.steps[joint.earlier];
    const Step& later = run_.steps[joint.later];
    if (!later.op) return std::nullopt;
    const ops::DeviceOp& last = later.op->data();
    const bool leads = role == "activation" || role == "bias";
    Step step = earlier;
    step.launches.insert(step.launches.end(), later.launches.begin(), later.launches.end());
    step.calls.push_back(later.calls[0]);
    step.calls.back().chained_key = later.inputs[joint.input].key;
    (leads ? step.calls.back() : step.calls.front()).role = role;
    std::tie(step.inputs, step.outputs) = std::tie(inputs, later.outputs);
    if (!leads) step.source = later.source;
    if (call.function != "conv2d" && !last.output().is_sharded())
      call.outputs[0].memory = last.output().memory;
    try {
      step.op.emplace(
          std::make_shared<const ops::DeviceOp>(std::move(call), last.target, last.origin));
    } catch (const InputError&) {
      return std::nullopt;
    }
    return step;
  }

  // A following activation's call only hands the result on. Otherwise the later call runs both.
  // Returns the step's place.
  std::size_t replace(const Joint& joint, Step step) {
    const bool runs_first = step.calls.back().role == "activation";
    const std::size_t place = runs_first ? joint.earlier : joint.later;
    Tensor& between = run_.tensors[run_.steps[joint.earlier].outputs[0]];
    for (const Use& use : step.inputs) {
      if (use.tensor == kNone) continue;
      Tensor& input = run_.tensors[use.tensor];
      if (step.calls[0].role == "input_activation" &&
          use.tensor == run_.steps[joint.earlier].inputs[0].tensor)
        input.freed_at = std::max(input.freed_at, between.freed_at);
    }
    Tensor& result = run_.tensors[step.outputs[0]];
    result.producer = place;
    if (runs_first) result.freed_at = std::max(result.freed_at, between.freed_at);
    between.l1_bytes = 0;
    step.other_l1_bytes = run_.steps[place].other_l1_bytes;
    Step& left = run_.steps[runs_first ? joint.later : joint.earlier];
    left = {.site = kNone, .other_l1_bytes = left.other_l1_bytes};
    run_.steps[place] = std::move(step);
    return place;
  }

  Steps& run_;
  std::vector<std::vector<std::size_t>> sites_;
};

}  // namespace

void fuse(Steps& run) { Fuser(run).fuse_all(); }

}  // namespace npe::detail::search
