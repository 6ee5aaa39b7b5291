#include "search/entries.hpp"

#include "findings/gain.hpp"
#include "ops/layouts.hpp"
#include "search/words.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::search {
namespace {

class EntryMaker {
 public:
  EntryMaker(Space& space, const Choice& choice, const Frees& frees, std::size_t site)
      : space_(space),
        choice_(choice),
        frees_(frees),
        index_(site),
        site_(space.sites[site]),
        option_(site_.options[choice[site]]),
        step_(space.run.steps[site_.steps[0]]),
        entry_(unchanged_entry(space.run, site_)) {}

  std::optional<PlanEntry> make() && {
    if (step_.kind == StepKind::idle_conversion) return removed_if_moved();
    is_edited_ = choice_[index_] > 0;
    if (is_edited_) take_option();
    for (std::size_t i = 0; i < step_.inputs.size(); ++i) take_input(i);
    if (!is_edited_) return std::nullopt;
    return std::move(entry_);
  }

 private:
  std::size_t producer_option(std::size_t tensor) const {
    const std::size_t producer = space_.run.tensors[tensor].producer;
    return producer == kNone ? 0 : choice_[space_.run.steps[producer].site];
  }

  // It would now take the tensor back to where that lay.
  std::optional<PlanEntry> removed_if_moved() {
    const auto is_moved = [&](std::size_t member) {
      const std::size_t index = space_.run.steps[member].inputs[0].tensor;
      const Tensor& tensor = space_.run.tensors[index];
      const std::size_t option = producer_option(index);
      return option > 0 && space_.sites[space_.run.steps[tensor.producer].site]
                                   .options[option]
                                   .outputs[tensor.slot] != space_.memory_of_tensor[index];
    };
    if (step_.inputs.empty() || std::ranges::none_of(site_.steps, is_moved)) return std::nullopt;
    entry_.is_conversion = true;
    return std::move(entry_);
  }

  void take_option() {
    const Timing* timing = option_.timing;
    entry_.added_gaps_ns = space_.added_gaps_ns(site_, option_);
    entry_.is_conversion = timing == nullptr;
    std::tie(entry_.planned_ns, entry_.planned_range_ns) = std::pair(0, std::array{0.0, 0.0});
    if (timing && timing->op) {
      edit_entry(site_, *timing->op, timing->time_ns.value_or(0), entry_);
      entry_.change = timing->change;
      // Its calls may differ in where their tensors lie, and the first may lie right already.
      for (const std::size_t member : site_.steps) {
        const std::optional<npe::Op>& own = space_.run.steps[member].op;
        if (own && entry_.steps.empty()) entry_.steps = words_for(*own, *timing->op);
      }
    }
    const std::size_t spec = space_.spec_of_tensor[step_.outputs[0]];
    entry_.output = space_.placed(spec, option_.made);
    if (const Timing* last = space_.last_conversion(index_, option_)) {
      entry_.stored = space_.placed(spec, option_.outputs[0]);
      pay(*last, site_.weight);
    }
  }

  void pay(const Timing& conversion, double weight) {
    entry_.conversion_ns += weight * conversion.time_ns.value_or(0);
    entry_.added_gaps_ns += weight * space_.gap_ns;
  }

  void take_input(std::size_t input) {
    PlannedInput& planned = entry_.inputs[input];
    if (choice_[index_] > 0) planned.after.memory = space_.memories[option_.inputs[input]];
    std::vector<std::size_t> links;
    for (const std::size_t member : site_.steps) {
      const std::vector<std::size_t>& own = space_.links_of_step[member];
      if (input < own.size() && own[input] != kNone) ops::add_once(links, own[input]);
    }
    for (const std::size_t index : links) {
      const Link& link = space_.links[index];
      const auto ends = space_.conversion_at(
          link, link.producer == kNone ? 0 : choice_[link.producer], choice_[index_]);
      if (!ends) continue;
      pay(space_.conversion(link.spec, ends->first, ends->second), link.weight);
      planned.arrival = "converted";
    }
    const bool is_other = planned.after.type != planned.before.type ||
                          space_.id_of(planned.after) != space_.id_of(planned.before);
    if (is_other && site_.lays_out[input] && !planned.after.memory.is_l1)
      planned.arrival = "laid_out";
    planned.is_freed = frees_.contains({index_, input});
    is_edited_ |= planned.is_freed || planned.arrival != "as_is";
  }

  Space& space_;
  const Choice& choice_;
  const Frees& frees_;
  std::size_t index_;
  const Site& site_;
  const Option& option_;
  const Step& step_;
  PlanEntry entry_;
  bool is_edited_ = false;
};

}  // namespace

PlanEntry unchanged_entry(const Steps& run, const Site& site) {
  const Step& step = run.steps[site.steps[0]];
  PlanEntry entry;
  std::tie(entry.source, entry.calls, entry.before) = std::tie(step.source, step.calls, step.op);
  for (const std::size_t member : site.steps) {
    const std::vector<DeviceCall>& launches = run.steps[member].launches;
    entry.replaced.resize(std::max(entry.replaced.size(), launches.size()));
    for (std::size_t i = 0; i < launches.size(); ++i) {
      for (const std::int64_t node : launches[i].nodes) ops::add_once(entry.replaced[i], node);
    }
  }
  if (!step.launches.empty()) entry.name = step.launches[0].name;
  for (const Use& use : step.inputs) {
    entry.inputs.push_back({use.spec, use.spec, static_cast<std::int64_t>(use.call), use.key,
                            "as_is", false,
                            use.tensor != kNone && run.tensors[use.tensor].is_inferred &&
                                run.tensors[use.tensor].producer != kNone});
  }
  entry.count = static_cast<std::int64_t>(std::ceil(site.weight));
  if (step.launches.empty()) entry.count = std::ssize(site.steps);
  entry.planned_ns = entry.time_ns = site.time_ns;
  entry.planned_range_ns = {site.time_ns, site.time_ns};
  entry.is_measured = site.is_measured;
  return entry;
}

// What the model misses of the measured time may remain whole, shrink with the op, or go.
void edit_entry(const Site& site, const npe::Op& after, double one_ns, PlanEntry& entry) {
  const double model_ns = site.weight * one_ns;
  const double margin =
      findings::kernel_margin(site.model_ns / model_ns) * (1 + threshold::kLeastGainError);
  entry.after = after;
  entry.planned_ns = site.time_with(one_ns);
  entry.planned_range_ns = {std::min(entry.planned_ns, model_ns) / margin,
                            (margin * model_ns) + std::max(0.0, site.time_ns - site.model_ns)};
  entry.planned_range_ns[1] = std::max(entry.planned_range_ns[1], entry.planned_ns);
  const auto inputs = after.inputs();
  for (std::size_t i = 0; i < std::min(inputs.size(), entry.inputs.size()); ++i)
    entry.inputs[i].after = inputs[i].second;
  if (entry.before) entry.steps = words_for(*entry.before, after);
}

EntryOfSite add_entries(Space& space, const Choice& choice, const Frees& frees,
                        std::vector<PlanEntry>& entries) {
  EntryOfSite indices(space.sites.size());
  for (std::size_t site = 0; site < space.sites.size(); ++site) {
    const StepKind kind = space.run.steps[space.sites[site].steps[0]].kind;
    if (kind == StepKind::host || kind == StepKind::sealed) continue;
    if (std::optional<PlanEntry> entry = EntryMaker(space, choice, frees, site).make()) {
      indices[site] = std::ssize(entries);
      entries.push_back(std::move(*entry));
    }
  }
  return indices;
}

}  // namespace npe::detail::search
