#include <map>
#include <set>

#include "ops/op.hpp"
#include "search/run_steps.hpp"
#include "search/whole_call.hpp"

namespace npe::detail::search {
namespace {

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

bool is_given(const CallSite& site, const std::optional<std::string>& key) {
  return key && std::ranges::count(site.arguments, *key, &CallArgument::key) > 0;
}

bool is_conversion_function(const CallSite& site) {
  return is_one_of(short_name(site), {"to_memory_config", "interleaved_to_sharded",
                                      "sharded_to_interleaved", "reshard"});
}

// What a call that launches nothing asks of its tensors.
Hold hold_of(const CallSite& site) {
  const std::string_view name = short_name(site);
  if (is_conversion_function(site) || is_one_of(name, {"to_torch", "from_device", "cpu", "item",
                                                       "to_list", "to_numpy", "dump_tensor"}))
    return Hold::anywhere;
  const bool is_view =
      is_one_of(name, {"reshape", "view", "squeeze", "unsqueeze", "unsqueeze_to_4D", "to_layout"});
  return is_view && !is_given(site, site.memory_key) ? Hold::interleaved : Hold::in_place;
}

class ScriptReader {
 public:
  explicit ScriptReader(const RunCalls& calls) : flow_(calls.flow), script_(flow_.script) {
    for (std::int64_t call = 0; call < std::ssize(flow_.calls); ++call) {
      if (!launched_.contains(launch_id(call)))
        launched_.try_emplace(launch_id(call), call, calls.uncounted(call));
    }
    for (const graph::CountedLaunch& launch : calls.total.launches) {
      DeviceCall& own = launched_.at(launch_id(launch.calls[0])).second;
      const double weight = own.weight;
      own = calls.counted(launch.calls[0], launch);
      own.weight += weight;
    }
    run_.is_script = true;
    run_.l1_bytes = script_.l1_bytes;
  }

  Steps read() && {
    for (const graph::ScriptCall& call : script_.calls) {
      if (call.first_id < call.end_id) add_unclaimed(call.first_id);
      free(call.freed_before, false);
      add(call);
      free(call.freed_within, true);
    }
    add_unclaimed(INT64_MAX);
    run_.link();
    for (const std::vector<std::size_t>& members : run_.sites()) agree(members);
    return std::move(run_);
  }

 private:
  std::int64_t launch_id(std::int64_t call) const {
    return flow_.calls[call].id.value_or(0) / graph::Script::kIdsPerLaunch;
  }

  std::size_t tensor_of(std::int64_t buffer, const TensorSpec& spec) {
    const auto [known, is_new] = tensors_.try_emplace(buffer, run_.tensors.size());
    if (is_new) {
      const auto bytes = script_.l1_bytes_of_buffer.find(buffer);
      run_.tensors.emplace_back(Tensor{spec}).l1_bytes =
          bytes == script_.l1_bytes_of_buffer.end() ? 0 : bytes->second;
    }
    return known->second;
  }

  void hold(std::size_t index, Hold asked) {
    Tensor& tensor = run_.tensors[index];
    if (asked == Hold::interleaved && tensor.spec.is_sharded()) asked = Hold::in_place;
    tensor.hold = std::max(tensor.hold, asked);
  }

  void free(const std::vector<std::int64_t>& buffers, bool is_by_call) {
    for (const std::int64_t buffer : buffers) {
      const auto known = tensors_.find(buffer);
      if (known == tensors_.end()) continue;
      run_.tensors[known->second].freed_at = run_.steps.size();
      run_.tensors[known->second].is_deallocated |= is_by_call;
    }
  }

  // Device ops that no call of the script is known to have launched.
  void add_unclaimed(std::int64_t end_id) {
    for (; !launched_.empty() && launched_.begin()->first < end_id;
         launched_.erase(launched_.begin())) {
      const auto& [call, launch] = launched_.begin()->second;
      Step& step = run_.steps.emplace_back();
      std::tie(step.kind, step.site) = std::pair(StepKind::sealed, site_of(""));
      step.launches = {launch};
      for (const Edge& edge : flow_.calls[call].inputs) {
        const TensorSpec& spec = flow_.tensors[edge.tensor].spec;
        step.inputs.push_back({spec, tensor_of(script_.buffer_of_tensor[edge.tensor], spec)});
        hold(step.inputs.back().tensor, Hold::in_place);
      }
    }
  }

  std::size_t site_of(const std::string& key) {
    return sites_.try_emplace(key, sites_.size()).first->second;
  }

  void add(const graph::ScriptCall& call) {
    const graph::ScriptSite& site = script_.sites[call.site];
    Step step;
    std::tie(step.site, step.other_l1_bytes) =
        std::pair(site_of(site.site.key), call.other_l1_bytes);
    if (!site.site.source.empty()) step.source = site.site.source;
    step.calls = {{"call", site.site, {}, {}}};
    if (!site.outputs.empty()) step.calls[0].result = site.outputs[0];
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      const graph::Operand& operand = site.inputs[i];
      step.inputs.push_back({operand.spec, tensor_of(call.inputs[i], operand.spec), 0, operand.key,
                             operand.is_named});
      step.frees_input |= std::ranges::count(call.freed_within, call.inputs[i]) > 0;
    }
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      if (!tensors_.contains(call.outputs[i]))
        step.outputs.push_back(tensor_of(call.outputs[i], site.outputs[i]));
    }
    if (call.first_id < call.end_id) {
      take_launches(call, step);
    } else if (short_name(site.site) == "deallocate") {
      for (const Use& use : std::exchange(step.inputs, {}))
        run_.tensors[use.tensor].is_deallocated = true;
    } else {
      if (is_conversion_function(site.site)) step.kind = StepKind::idle_conversion;
      for (const Use& use : step.inputs) hold(use.tensor, hold_of(site.site));
    }
    run_.steps.push_back(std::move(step));
  }

  void take_launches(const graph::ScriptCall& call, Step& step) {
    const graph::ScriptSite& site = script_.sites[call.site];
    std::vector<std::int64_t> read;  // The buffers of their inputs, in order.
    std::set<std::int64_t> written;
    for (; !launched_.empty() && launched_.begin()->first < call.end_id;
         launched_.erase(launched_.begin())) {
      const auto& [index, launch] = launched_.begin()->second;
      step.launches.push_back(launch);
      for (const Edge& edge : flow_.calls[index].inputs)
        read.push_back(script_.buffer_of_tensor[edge.tensor]);
      for (const std::int64_t output : flow_.calls[index].outputs)
        written.insert(script_.buffer_of_tensor[output]);
    }
    step.kind = StepKind::fixed;
    const bool is_image_call = !site.values.empty();
    bool is_in_place = false;
    for (std::size_t i = 0;
         i < (is_image_call ? std::min<std::size_t>(1, call.inputs.size()) : call.inputs.size());
         ++i) {
      if (!written.contains(call.inputs[i]) &&
          std::ranges::count(call.outputs, call.inputs[i]) == 0)
        continue;
      hold(step.inputs[i].tensor, Hold::in_place);
      is_in_place = true;
    }
    if (is_in_place || step.outputs.empty()) return;
    if (is_conversion_function(site.site) && step.inputs.size() == 1 &&
        step.inputs[0].spec.type == site.outputs[0].type) {
      step.kind = StepKind::conversion;
    } else if (const std::optional<npe::Op> op = whole_call(site, step.launches)) {
      is_image_call ? take_image_op(*op, step) : take_op(*op, read, step);
    }
  }

  // Puts the operands in the op's order. Those that look alike are in the device op's.
  void take_op(const npe::Op& op, const std::vector<std::int64_t>& read, Step& step) {
    std::vector<Use> operands = step.inputs;
    std::ranges::stable_sort(operands, {}, [&](const Use& use) {
      return std::ranges::find_if(read, [&](std::int64_t buffer) {
        return tensors_.contains(buffer) && tensors_.at(buffer) == use.tensor;
      });
    });
    std::vector<Use> ordered;
    for (const auto& named : op.inputs()) {
      const auto found = std::ranges::find_if(
          operands, [&](const Use& use) { return is_alike(use.spec, named.second); });
      if (found == operands.end()) return;
      ordered.emplace_back(*found).spec = named.second;
      operands.erase(found);
    }
    if (!operands.empty() || step.outputs.size() != op.data().outputs.size()) return;
    std::tie(step.kind, step.op, step.inputs) = std::tuple(StepKind::editable, op, ordered);
  }

  // Prepared weights are tied to a config, so they must come from this very call.
  void take_image_op(const npe::Op& op, Step& step) {
    const auto is_own = [&](const Use& use) {
      const auto maker = prepared_by_.find(use.tensor);
      return maker != prepared_by_.end() && maker->second == step.site;
    };
    if (!std::all_of(step.inputs.begin() + 1, step.inputs.end(), is_own)) return;
    for (std::size_t i = op.data().outputs.size(); i < step.outputs.size(); ++i)
      prepared_by_[step.outputs[i]] = step.site;
    step.outputs.resize(std::min(step.outputs.size(), op.data().outputs.size()));
    step.inputs.resize(1);
    for (std::size_t i = 1; i < op.data().inputs.size(); ++i)
      step.inputs.push_back({op.data().inputs[i]});
    std::tie(step.kind, step.op) = std::pair(StepKind::editable, op);
  }

  // One edit serves all the calls of a site, so it needs them to be of one kind.
  void agree(const std::vector<std::size_t>& members) {
    const Step& first = run_.steps[members[0]];
    const auto is_like_first = [&](std::size_t member) {
      const Step& step = run_.steps[member];
      return step.kind == first.kind && step.outputs.size() == first.outputs.size() &&
             std::ranges::equal(step.inputs, first.inputs, {}, &Use::key, &Use::key);
    };
    if (std::ranges::all_of(members, is_like_first)) return;
    for (const std::size_t member : members) {
      Step& step = run_.steps[member];
      step.kind = step.launches.empty() ? StepKind::host : StepKind::sealed;
      for (const Use& use : step.inputs) {
        if (use.tensor != kNone) hold(use.tensor, Hold::in_place);
      }
    }
  }

  const graph::Flow& flow_;
  const graph::Script& script_;
  std::map<std::int64_t, std::pair<std::int64_t, DeviceCall>> launched_;  // By id, until claimed.
  std::map<std::int64_t, std::size_t> tensors_;                           // By buffer.
  std::map<std::string, std::size_t> sites_;
  std::map<std::size_t, std::size_t> prepared_by_;
  Steps run_;
};

}  // namespace

Steps script_steps(const RunCalls& calls) { return ScriptReader(calls).read(); }

}  // namespace npe::detail::search
