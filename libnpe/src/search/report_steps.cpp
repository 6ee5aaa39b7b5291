#include <map>

#include "ops/op.hpp"
#include "search/run_steps.hpp"

namespace npe::detail::search {
namespace {

class ReportReader {
 public:
  explicit ReportReader(const RunCalls& calls) : calls_(calls), flow_(calls.flow) {}

  void add(std::int64_t index, const graph::CountedLaunch& launch) {
    const Call& call = flow_.calls[index];
    Step step;
    const DeviceCall& own = step.launches.emplace_back(calls_.counted(index, launch));
    step.source = call.source;
    step.calls.push_back({"call", {}, {}, {}});
    for (const Edge& edge : call.inputs) {
      step.inputs.push_back({flow_.tensors[edge.tensor].spec, tensor_of(edge.tensor)});
      run.tensors[step.inputs.back().tensor].is_inferred |= !edge.is_known;
    }
    step.kind = StepKind::fixed;
    const bool is_in_place = add_outputs(call, step);
    if (const std::optional<npe::Op>& op = own.op) take_op(*op, is_in_place, step);
    const std::string likeness =
        own.op ? own.op->data().call.content() : std::to_string(flow_.origins[index].likeness);
    step.site = sites_.try_emplace({call.source, likeness}, sites_.size()).first->second;
    run.steps.push_back(std::move(step));
  }

  Steps run;

 private:
  std::size_t tensor_of(std::int64_t index) {
    const auto [known, is_new] = tensors_.try_emplace(index, run.tensors.size());
    if (is_new) run.tensors.push_back({flow_.tensors[index].spec});
    return known->second;
  }

  // Returns whether one of them takes an input's place.
  bool add_outputs(const Call& call, Step& step) {
    bool is_in_place = false;
    for (const std::int64_t output : call.outputs) {
      if (const auto base = flow_.tensors[output].alias_of) {
        run.tensors[tensors_[output] = tensor_of(*base)].hold = Hold::in_place;
        is_in_place = true;
      } else {
        step.outputs.push_back(tensor_of(output));
      }
    }
    return is_in_place;
  }

  // The model knows the shards, and which of the listed inputs is really the output.
  void take_op(const npe::Op& op, bool is_in_place, Step& step) {
    const ops::DeviceOp& own = op.data();
    std::vector<Use> listed = std::exchange(step.inputs, {});
    for (const auto& named : op.inputs()) {
      const auto found = std::ranges::find_if(listed, [&](const Use& use) {
        return use.tensor != kNone && use.spec.type == named.second.type &&
               use.spec.memory.sharding == named.second.memory.sharding;
      });
      step.inputs.push_back(
          {named.second, found == listed.end() ? kNone : std::exchange(found->tensor, kNone)});
    }
    if (own.output().updated_input || is_in_place || step.outputs.size() != own.outputs.size())
      return;
    for (std::size_t i = 0; i < own.outputs.size(); ++i)
      run.tensors[step.outputs[i]].spec = static_cast<const TensorSpec&>(own.outputs[i]);
    step.op = op;
    step.kind = only_converts(op) ? StepKind::conversion : StepKind::editable;
  }

  const RunCalls& calls_;
  const graph::Flow& flow_;
  std::map<std::int64_t, std::size_t> tensors_;
  std::map<std::pair<std::optional<std::string>, std::string>, std::size_t> sites_;
};

}  // namespace

RunCalls::RunCalls(const graph::OpSet& set, const graph::OpSet& whole, const graph::Total& total)
    : flow(*set.flow),
      total(total),
      model_of_(flow.calls.size()),
      selected_of_(flow.calls.size(), -1) {
  for (const graph::Node& node : whole.ops) {
    for (const std::int64_t call : node.calls) model_of_[call] = &node;
  }
  for (std::int64_t i = 0; i < std::ssize(set.ops); ++i) {
    for (const std::int64_t call : set.ops[i].calls) selected_of_[call] = i;
  }
  for (const graph::CountedLaunch& launch : total.launches) {
    if (launch.is_selected) positions_.try_emplace(&launch, positions_.size());
  }
}

DeviceCall RunCalls::uncounted(std::int64_t call) const {
  return {flow.calls[call].name,
          model_of_[call] ? model_of_[call]->op : std::nullopt,
          {},
          0,
          {},
          flow.origins[call].traced_gap_ns};
}

DeviceCall RunCalls::counted(std::int64_t call, const graph::CountedLaunch& launch) const {
  DeviceCall own = uncounted(call);
  std::tie(own.weight, own.measured_ns) = std::tie(launch.visible, launch.measured_ns);
  if (launch.is_selected) own.position = positions_.at(&launch);
  if (!total.run.gaps_are_modelled) own.gap_ns = std::min(own.gap_ns, launch.idle_ns.value_or(0));
  for (const std::int64_t each : launch.calls) {
    const graph::Node* node = model_of_[each];
    if (node != model_of_[call] && (node == nullptr || node->op != own.op)) own.op.reset();
    if (selected_of_[each] >= 0 && std::ranges::count(own.nodes, selected_of_[each]) == 0)
      own.nodes.push_back(selected_of_[each]);
  }
  return own;
}

Steps report_steps(const RunCalls& calls) {
  const std::vector<ChipTime>& chips = calls.total.run.chip_times;
  ReportReader reader(calls);
  if (chips.empty()) return {};
  const int busiest = std::ranges::max(chips, {}, &ChipTime::time_ns).chip;
  for (const graph::CountedLaunch& launch : calls.total.launches) {
    for (const std::int64_t call : launch.calls) {
      if (calls.flow.calls[call].chip == busiest) reader.add(call, launch);
    }
  }
  Steps run = std::move(reader.run);
  run.link();
  for (Tensor& tensor : run.tensors) {
    // What nothing is known to read has a reader that the inference has missed.
    if (tensor.uses == 0 && tensor.producer + 1 < run.steps.size()) tensor.hold = Hold::in_place;
  }
  return run;
}

}  // namespace npe::detail::search
