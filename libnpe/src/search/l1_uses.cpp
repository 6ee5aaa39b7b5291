// What lies in L1 during which calls, as the run stands and with the plan.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "search/entries.hpp"
#include "support/fields.hpp"

namespace npe::detail::search {
namespace {

std::string label_of(const TensorSpec& spec) {
  return fmt::format("[{}] {}", fmt::join(spec.shape, "x"), name_of(spec.type));
}

class L1Lister {
 public:
  L1Lister(Space& space, const Ledger& ledger, const Choice& choice, const EntryOfSite& entries)
      : space_(space), run_(space.run), ledger_(ledger), choice_(choice), entries_(entries) {
    for (const Step& step : run_.steps) {
      std::int64_t next = first_calls_.back();
      for (const DeviceCall& launch : step.launches)
        next = std::max(next, launch.position.value_or(-1) + 1);
      first_calls_.push_back(next);
    }
  }

  void add_tensor(std::size_t index, const Frees& frees) {
    const Tensor& tensor = run_.tensors[index];
    const bool is_made = tensor.producer != kNone;
    if (!is_made && tensor.uses == 0) return;
    const std::size_t site = is_made ? run_.steps[tensor.producer].site : kNone;
    L1Use use{label_of(tensor.spec), "tensor",
              is_made ? run_.steps[tensor.producer].source : std::nullopt};
    use.entry = is_made ? entries_[site] : std::nullopt;
    use.bytes = ledger_.bytes_of(index, 0);
    const std::size_t end = ledger_.end_of(index, frees);
    const std::size_t start = std::min(end, own_from(tensor, frees));
    add(use, tensor.made_at, start);
    use.planned_bytes = ledger_.bytes_of(index, is_made ? choice_[site] : 0);
    add(use, start, end);
    use.planned_bytes = 0;
    if (!use.entry) use.entry = entries_[run_.steps[tensor.last_use].site];
    add(use, end, tensor.freed_at);
  }

  void add_step(std::size_t index) {
    const Step& step = run_.steps[index];
    const Option& option = space_.sites[step.site].options[choice_[step.site]];
    const std::string name = step.launches.empty() ? "" : step.launches[0].name;
    L1Use buffers{name, "buffers", step.source, 0, 0, entries_[step.site], present_scratch(step)};
    buffers.planned_bytes = option.timing ? scratch_of(option.timing->stages) : 0;
    if (choice_[step.site] == 0) buffers.planned_bytes = buffers.bytes;
    add(buffers, index, index + 1);
    const auto add_copy = [&](const TensorSpec& spec, std::int64_t bytes) {
      add({label_of(spec), "copy", step.source, 0, 0, entries_[step.site], 0, bytes}, index,
          index + 1);
    };
    if (space_.last_conversion(step.site, option) != nullptr)
      add_copy(run_.tensors[step.outputs[0]].spec,
               space_.l1_bytes(space_.spec_of_tensor[step.outputs[0]], option.made));
    // A conversion's copy is its output.
    for (std::size_t i = 0; i < step.inputs.size() && !is_edited_conversion(step); ++i)
      add_copy(step.inputs[i].spec, copy_bytes(index, i));
    if (const std::int64_t more = step.other_l1_bytes - other_bytes_; more > 0) {
      add({"ttnn's own", "tensor", step.source, 0, 0, {}, more, more}, index, kNone);
      other_bytes_ += more;
    }
  }

  std::vector<L1Use> uses;

 private:
  void add(L1Use use, std::size_t first_step, std::size_t end_step) {
    use.first_call = first_calls_[std::min(first_step, run_.steps.size())];
    use.last_call = first_calls_[std::min(end_step, run_.steps.size())] - 1;
    if (use.first_call <= use.last_call && use.bytes + use.planned_bytes > 0)
      uses.push_back(std::move(use));
  }

  bool is_edited_conversion(const Step& step) const {
    return step.kind == StepKind::conversion && choice_[step.site] > 0;
  }

  std::int64_t copy_bytes(std::size_t step, std::size_t input) const {
    return ledger_.converted_bytes(space_.links_of_step[step][input],
                                   [&](std::size_t site) { return choice_[site]; });
  }

  // Where a conversion is removed, its output is its input, and counts only once that has ended.
  std::size_t own_from(const Tensor& tensor, const Frees& frees) const {
    if (tensor.producer == kNone) return tensor.made_at;
    const Step& step = run_.steps[tensor.producer];
    const bool is_shared = is_edited_conversion(step) && copy_bytes(tensor.producer, 0) == 0;
    return is_shared ? ledger_.end_of(step.inputs[0].tensor, frees) : tensor.made_at;
  }

  std::int64_t present_scratch(const Step& step) const {
    std::vector<Stage> stages;
    for (const DeviceCall& launch : step.launches) {
      if (!launch.op) continue;
      const ops::DeviceOp& op = launch.op->data();
      for (const Stage& own : space_.timings.of(*launch.op).stages) {
        stages.push_back(
            {&launch == &step.launches.back() ? 0 : op.output().l1_bytes(area(op.grid)),
             own.buffer_bytes, op.function == "move"});
      }
    }
    return scratch_of(stages);
  }

  Space& space_;
  const Steps& run_;
  const Ledger& ledger_;
  const Choice& choice_;
  const EntryOfSite& entries_;
  std::vector<std::int64_t> first_calls_{0};  // By step.
  std::int64_t other_bytes_ = 0;
};

}  // namespace

std::vector<L1Use> l1_uses_of(Space& space, const Ledger& ledger, const Choice& choice,
                              const Frees& frees, const EntryOfSite& entries) {
  L1Lister lister(space, ledger, choice, entries);
  for (std::size_t i = 0; i < space.run.tensors.size(); ++i) lister.add_tensor(i, frees);
  for (std::size_t i = 0; i < space.run.steps.size(); ++i) lister.add_step(i);
  return std::move(lister.uses);
}

}  // namespace npe::detail::search
