#include "writers/held_tensors.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "importers/graph_file.hpp"
#include "ops/op.hpp"
#include "support/arithmetic.hpp"

namespace npe::detail::writers {
namespace {

// What the script's own calls tell of a buffer. The two launches are the first after each event.
struct ScriptBuffer {
  const TensorSpec* spec = nullptr;
  std::int64_t made_before = 0;
  std::int64_t freed_before = INT64_MAX;
  std::optional<std::string> name;
  std::optional<std::string> source;
};

std::map<std::int64_t, ScriptBuffer> buffers_of(const graph::Script& script) {
  std::map<std::int64_t, ScriptBuffer> buffers;
  std::int64_t next_launch = 0;
  for (const graph::ScriptCall& call : script.calls) {
    const auto& [site, inputs, outputs, values] = script.sites[call.site];
    next_launch = std::max(next_launch, call.first_id);
    for (const std::int64_t freed : call.freed_before) buffers[freed].freed_before = next_launch;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const auto argument = std::ranges::find(site.arguments, inputs[i].key, &CallArgument::key);
      std::optional<std::string>& name = buffers[call.inputs[i]].name;
      if (!name && inputs[i].is_named && argument != site.arguments.end()) name = argument->text;
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      ScriptBuffer& made = buffers[call.outputs[i]];
      if (made.spec != nullptr) continue;  // A view has its base's buffer.
      std::tie(made.spec, made.made_before) = std::pair(&outputs[i], next_launch);
      if (!site.source.empty()) made.source = site.source;
    }
    next_launch = std::max(next_launch, call.end_id);
    for (const std::int64_t freed : call.freed_within) buffers[freed].freed_before = next_launch;
  }
  return buffers;
}

class TensorLister {
 public:
  TensorLister(const graph::OpSet& set, const graph::Flow* known, Core grid)
      : set_(set),
        flow_(known != nullptr ? *known : *set.flow),
        script_(known != nullptr ? &known->script : nullptr),
        grid_(grid) {
    for (const graph::Node& node : set.ops) {
      const ops::DeviceOp* model = node.op ? &node.op->data() : nullptr;
      if (model == nullptr) continue;
      for (const std::int64_t call : node.calls) model_of_call_[call] = model;
    }
    if (script_ == nullptr) return;
    buffers_ = buffers_of(*script_);
    for (const Call& call : flow_.calls) {
      const std::int64_t launch = call.id.value_or(0) / graph::Script::kIdsPerLaunch;
      latest_launches_.push_back(
          std::max(launch, latest_launches_.empty() ? 0 : latest_launches_.back()));
    }
  }

  std::vector<HeldTensor> list() && {
    for (std::size_t i = 0; i < flow_.tensors.size(); ++i) add_tensor(i);
    if (script_ != nullptr) add_unused_buffers();
    if (&flow_ != set_.flow.get()) move_to_measured_calls();
    const auto [first, last] = std::ranges::minmax(set_.taken);
    std::erase_if(held_, [first = first, last = last](const HeldTensor& one) {
      return one.last < std::max(one.first, first) || one.first > last;
    });
    for (HeldTensor& one : held_) {
      if (one.bytes == 0) one.bytes = bytes_of(one);
    }
    return std::move(held_);
  }

 private:
  std::int64_t first_call_from(std::int64_t launch) const {
    return std::ranges::lower_bound(latest_launches_, launch) - latest_launches_.begin();
  }

  // A report prints no shards, but the model of an op that makes or reads them has worked them out.
  TensorSpec with_shards(const HeldTensor& held) const {
    TensorSpec spec = held.spec;
    const auto adopt = [&](const auto& tensors) {
      for (const TensorSpec& other : tensors) {
        if (spec.lacks_shards() && other.memory.sharding == spec.memory.sharding &&
            other.memory.is_l1 == spec.memory.is_l1 && other.shape == spec.shape)
          spec.memory = other.memory;
      }
    };
    if (const auto made = model_of_call_.find(held.producer.value_or(-1));
        made != model_of_call_.end())
      adopt(made->second->outputs);
    if (const auto read = model_of_call_.find(held.first_user.value_or(-1));
        read != model_of_call_.end())
      adopt(read->second->inputs);
    spec.complete(grid_);
    return spec;
  }

  std::int64_t bytes_of(const HeldTensor& held) const {
    try {
      const TensorSpec spec = with_shards(held);
      return spec.memory.is_l1 ? spec.l1_bytes(area(grid_)) : spec.pages() * spec.page_bytes();
    } catch (const InputError&) {
      return 0;  // Its row is listed without a model, with this error.
    }
  }

  void take_from_script(std::int64_t buffer, HeldTensor& held) const {
    const auto bytes = script_->l1_bytes_of_buffer.find(buffer);
    if (held.spec.memory.is_l1 && bytes != script_->l1_bytes_of_buffer.end())
      held.bytes = bytes->second;
    const auto known = buffers_.find(buffer);
    if (known == buffers_.end()) return;
    held.name = known->second.name;
    if (held.producer || known->second.spec == nullptr) return;
    held.source = known->second.source;
    held.first = std::min(held.first, first_call_from(known->second.made_before));
  }

  // A move reads its input after that was freed, so the graph has a buffer there that never ends.
  bool is_freed_already(std::size_t index) const {
    const RunTensor& tensor = flow_.tensors[index];
    return script_ != nullptr && !tensor.producer && !tensor.freed_before &&
           tensor.users.size() == 1 && flow_.calls[tensor.users[0]].name.starts_with("Move") &&
           std::cmp_equal(flow_.calls[tensor.users[0]].inputs[0].tensor, index) &&
           !buffers_.contains(script_->buffer_of_tensor[index]);
  }

  void add_tensor(std::size_t index) {
    const RunTensor& tensor = flow_.tensors[index];
    const auto first_user = tensor.users.empty() ? std::nullopt : std::optional(tensor.users[0]);
    const std::optional<std::int64_t> first = tensor.producer ? tensor.producer : first_user;
    held_of_tensor_.push_back(tensor.alias_of ? held_of_tensor_[*tensor.alias_of] : std::nullopt);
    if (!first || is_freed_already(index)) return;
    const int chip = flow_.calls[*first].chip;
    if (!held_of_tensor_.back()) {
      held_of_tensor_.back() = held_.size();
      held_.push_back({tensor.spec, chip, 0, *first, *first, tensor.producer, first_user,
                       std::nullopt, tensor.producer ? flow_.calls[*first].source : std::nullopt});
      if (script_ != nullptr) take_from_script(script_->buffer_of_tensor[index], held_.back());
    }
    const std::size_t position = held_of_tensor_.back().value_or(0);
    HeldTensor& held = held_[position];
    const std::int64_t last_use = tensor.users.empty() ? *first : tensor.users.back();
    if (script_ == nullptr) {
      held.last = std::max(held.last, last_use);
      return;
    }
    held.last = tensor.freed_before.value_or(std::ssize(flow_.calls)) - 1;
    // Each replay of a Metal trace writes the same buffers anew.
    const auto [earlier, is_new] =
        holder_.try_emplace({script_->buffer_of_tensor[index], chip}, position);
    if (earlier->second == position) return;
    HeldTensor& replaced = held_[std::exchange(earlier->second, position)];
    replaced.last = std::min(replaced.last, *first - 1);
    held.first = *first;
  }

  // No op reads them, as with the weights of an expert that was not chosen.
  void add_unused_buffers() {
    std::set<int> chips;
    for (const std::int64_t call : set_.taken) chips.insert(set_.flow->calls[call].chip);
    for (const auto& [buffer, known] : buffers_) {
      for (const int chip : chips) {
        if (known.spec == nullptr || holder_.contains({buffer, chip})) continue;
        held_.push_back({*known.spec,
                         chip,
                         0,
                         INT64_MAX,
                         first_call_from(known.freed_before) - 1,
                         {},
                         {},
                         {},
                         {}});
        take_from_script(buffer, held_.back());
      }
    }
  }

  // A capture may have traces of only some of its graph's calls.
  void move_to_measured_calls() {
    const auto paired = importers::pair_calls(flow_, *set_.flow);
    std::map<int, std::map<std::int64_t, std::int64_t>> measured_by_chip;
    for (std::int64_t i = 0; i < std::ssize(paired); ++i) {
      if (const auto call = paired[i]) measured_by_chip[flow_.calls[i].chip][i] = *call;
    }
    for (HeldTensor& one : held_) {
      const auto& measured = measured_by_chip[one.chip];
      const auto first = measured.lower_bound(one.first);
      const bool is_seen = first != measured.end() && first->first <= one.last;
      one.last = is_seen ? std::prev(measured.upper_bound(one.last))->second : -1;
      one.first = is_seen ? first->second : 0;
      for (auto* call : {&one.producer, &one.first_user})
        *call = *call ? paired[call->value_or(0)] : std::nullopt;
    }
  }

  const graph::OpSet& set_;
  const graph::Flow& flow_;
  const graph::Script* script_;
  Core grid_;
  std::map<std::int64_t, const ops::DeviceOp*> model_of_call_;
  std::map<std::int64_t, ScriptBuffer> buffers_;
  std::vector<std::int64_t> latest_launches_;  // Up to each call, since replays repeat their ids.
  std::vector<std::optional<std::size_t>> held_of_tensor_;
  std::map<std::pair<std::int64_t, int>, std::size_t> holder_;  // By buffer and chip.
  std::vector<HeldTensor> held_;
};

}  // namespace

std::vector<HeldTensor> held_tensors(const graph::OpSet& set, const graph::Flow* known, Core grid) {
  if (set.taken.empty()) return {};
  return TensorLister(set, known, grid).list();
}

}  // namespace npe::detail::writers
