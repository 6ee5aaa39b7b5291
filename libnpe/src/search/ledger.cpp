#include "search/ledger.hpp"

#include "search/allocator.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::search {
namespace {

// ttnn chooses a matmul's default config by the L1 that is free, and counts generously.
constexpr double kDefaultConfigMargin = 2;
constexpr std::size_t kMostNamedOverflows = 3;

std::int64_t scaled(std::int64_t bytes, double factor) {
  return std::llround(as_real(bytes) * factor);
}

// A collective keeps buffers of its own in L1, of which ttnn tells nothing.
bool has_unknown_need(const DeviceCall& launch, Timings& timings) {
  return !launch.op || timings.of(*launch.op).is_refused ||
         launch.op->data().attributes->signature().family == "collective";
}

}  // namespace

std::int64_t scratch_of(const std::vector<Stage>& stages) {
  std::int64_t most = 0;
  std::int64_t input_bytes = 0;
  for (const Stage& stage : stages) {
    most =
        std::max(most, (stage.is_move ? 0 : input_bytes) + stage.output_bytes + stage.buffer_bytes);
    input_bytes = stage.output_bytes;
  }
  return most;
}

// One pass over the run, with one choice.
class Ledger::Replay {
 public:
  Replay(const Ledger& ledger, const Choice& choice, const Frees& frees)
      : ledger_(ledger),
        run_(ledger.run_),
        choice_(choice),
        chosen_([&choice](std::size_t site) { return choice[site]; }),
        places_(run_.tensors.size(), kNone),
        ending_(run_.steps.size()) {
    for (std::size_t i = 0; i < run_.tensors.size(); ++i) {
      if (const std::size_t end = ledger.end_of(i, frees); end < ending_.size())
        ending_[end].push_back(i);
    }
  }

  Need run_step(std::size_t index) {
    const Step& step = run_.steps[index];
    const std::size_t option = choice_[step.site];
    need_ = {};
    for (const std::size_t tensor : ending_[index]) l1_.free(std::exchange(places_[tensor], kNone));
    std::vector<std::size_t> copies;
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      const std::size_t tensor = step.inputs[i].tensor;
      if (tensor == kNone) continue;
      if (run_.tensors[tensor].producer == kNone && places_[tensor] == kNone)
        places_[tensor] = l1_.allocate(ledger_.bytes_of(tensor, 0), index);
      copies.push_back(l1_.allocate(
          ledger_.converted_bytes(ledger_.space_.links_of_step[index][i], chosen_), index));
    }
    if (step.kind == StepKind::conversion && option > 0) {
      const Link& link = ledger_.space_.links[ledger_.space_.links_of_step[index][0]];
      const bool is_copy =
          ledger_.space_
              .conversion_at(link, link.producer == kNone ? 0 : choice_[link.producer], option)
              .has_value();
      places_[step.outputs[0]] = l1_.share(is_copy ? copies[0] : places_[step.inputs[0].tensor]);
    } else {
      run_stages(index, option);
    }
    note(0);
    for (const std::size_t copy : copies) l1_.free(copy);
    if (step.other_l1_bytes > other_bytes_)
      l1_.allocate(step.other_l1_bytes - std::exchange(other_bytes_, step.other_l1_bytes), index);
    return need_;
  }

 private:
  void note(std::int64_t buffer_bytes) {
    const auto [depth, step] = l1_.depth();
    if (depth + buffer_bytes > need_.bytes) need_ = {depth + buffer_bytes, step};
  }

  void run_stages(std::size_t index, std::size_t option) {
    const Step& step = run_.steps[index];
    const Option& taken = ledger_.space_.sites[step.site].options[option];
    const std::vector<Stage> stages = ledger_.stages_of(index, option);
    std::size_t between = kNone;
    for (std::size_t i = 0; i + 1 < stages.size(); ++i) {
      if (stages[i].is_move) l1_.free(std::exchange(between, kNone));
      const std::size_t next = l1_.allocate(stages[i].output_bytes, index);
      note(stages[i].buffer_bytes);
      l1_.free(std::exchange(between, next));
    }
    const std::int64_t buffer_bytes = stages.empty() ? 0 : stages.back().buffer_bytes;
    if (option > 0 && !step.outputs.empty() && taken.made != taken.outputs[0]) {
      const Space& space = ledger_.space_;
      const std::size_t made =
          l1_.allocate(space.l1_bytes(space.spec_of_tensor[step.outputs[0]], taken.made), index);
      note(buffer_bytes);
      l1_.free(std::exchange(between, made));
    }
    for (const std::size_t tensor : step.outputs)
      places_[tensor] = l1_.allocate(ledger_.bytes_of(tensor, option), index);
    note(buffer_bytes);
    l1_.free(between);
  }

  const Ledger& ledger_;
  const Steps& run_;
  const Choice& choice_;
  Chosen chosen_;
  Allocator l1_;
  std::vector<std::size_t> places_;
  std::vector<std::vector<std::size_t>> ending_;
  std::int64_t other_bytes_ = 0;
  Need need_;
};

Ledger::Ledger(Space& space) : space_(space), run_(space.run) {
  for (const Step& step : run_.steps) {
    std::vector<Stage>& stages = present_stages_.emplace_back();
    bool is_unknown = step.launches.empty() && step.kind == StepKind::fixed;
    for (const DeviceCall& launch : step.launches) {
      is_unknown |= has_unknown_need(launch, space.timings);
      if (is_unknown || !launch.op) continue;
      const ops::DeviceOp& op = launch.op->data();
      const double margin = op.function == "matmul" && run_.is_script ? kDefaultConfigMargin
                                                                      : threshold::kBufferMargin;
      stages.push_back({&launch == &step.launches.back() ? 0 : op.output().l1_bytes(area(op.grid)),
                        scaled(space.timings.of(*launch.op).stages[0].buffer_bytes, margin),
                        op.function == "move"});
    }
    if (is_unknown) stages = {{0, space.l1_room_bytes}};
    is_unknown_.push_back(is_unknown);
  }
  for (const Site& site : space.sites) {
    std::vector<std::int64_t>& own = scratch_bytes_.emplace_back();
    for (std::size_t i = 0; i < site.options.size(); ++i) {
      const Option& option = site.options[i];
      own.push_back(scratch_of(stages_of(site.steps[0], i)));
      if (i > 0 && !option.outputs.empty() && option.made != option.outputs[0])
        own.back() +=
            space.l1_bytes(space.spec_of_tensor[run_.steps[site.steps[0]].outputs[0]], option.made);
    }
  }
  present_needs_ = needs(Choice(space.sites.size()), {});
  find_frees();
  find_moments();
}

// A tensor that the script lets go by itself is no longer needed after its last use.
void Ledger::find_frees() {
  std::vector<bool> may_be_shared(run_.tensors.size());
  for (const Step& step : run_.steps) {
    if (step.kind != StepKind::conversion) continue;
    const Tensor& input = run_.tensors[step.inputs[0].tensor];
    may_be_shared[step.inputs[0].tensor] = true;
    may_be_shared[step.outputs[0]] = input.uses > 1 || input.producer == kNone;
  }
  for (std::size_t site = 0; run_.is_script && site < space_.sites.size(); ++site) {
    const std::vector<std::size_t>& members = space_.sites[site].steps;
    const Step& first = run_.steps[members[0]];
    if (first.kind != StepKind::editable && first.kind != StepKind::fixed) continue;
    for (std::size_t i = 0; i < first.inputs.size(); ++i) {
      const auto is_last_use = [&](std::size_t member) {
        const Use& use = run_.steps[member].inputs[i];
        if (use.tensor == kNone || !use.is_named || may_be_shared[use.tensor]) return false;
        const Tensor& tensor = run_.tensors[use.tensor];
        return tensor.last_use == member && tensor.freed_at != kNone &&
               tensor.hold != Hold::in_place;
      };
      // A fused call that stays as it is has no one place for it.
      if (first.calls.size() == 1 && std::ranges::all_of(members, is_last_use))
        possible_frees.emplace(site, i);
    }
  }
}

std::size_t Ledger::end_of(std::size_t tensor, const Frees& frees) const {
  const Tensor& own = run_.tensors[tensor];
  const Step& last = run_.steps[own.last_use];
  for (std::size_t i = 0; i < last.inputs.size(); ++i) {
    if (last.inputs[i].tensor == tensor && frees.contains({last.site, i})) return own.last_use + 1;
  }
  return own.freed_at;
}

void Ledger::find_moments() {
  std::vector<std::vector<std::size_t>> starting(run_.steps.size());
  std::vector<std::vector<std::size_t>> ending(run_.steps.size());
  for (std::size_t i = 0; i < run_.tensors.size(); ++i) {
    const Tensor& tensor = run_.tensors[i];
    const bool may_move = tensor.producer != kNone &&
                          space_.sites[run_.steps[tensor.producer].site].options.size() > 1;
    if (!may_move && (bytes_of(i, 0) == 0 || (tensor.producer == kNone && tensor.uses == 0)))
      continue;
    starting[tensor.made_at].push_back(i);
    if (const std::size_t end = end_of(i, possible_frees); end < ending.size())
      ending[end].push_back(i);
  }
  std::set<std::size_t> alive;
  std::map<std::vector<std::size_t>, std::size_t> known;
  for (std::size_t step = 0; step < run_.steps.size(); ++step) {
    for (const std::size_t tensor : ending[step]) alive.erase(tensor);
    alive.insert(starting[step].begin(), starting[step].end());
    add_moment(step, alive, known);
  }
  for (Moment& moment : moments) {
    moment.present_bytes = need_bytes(moment, [](std::size_t /*site*/) { return std::size_t{0}; });
    moment.room_bytes = space_.l1_room_bytes;
  }
}

void Ledger::add_moment(std::size_t step, const std::set<std::size_t>& alive,
                        std::map<std::vector<std::size_t>, std::size_t>& known) {
  const Step& own = run_.steps[step];
  std::int64_t fixed_bytes = own.other_l1_bytes;
  std::map<std::array<std::size_t, 3>, Moment::Held> held;
  for (const std::size_t index : alive) {
    const Tensor& tensor = run_.tensors[index];
    const std::size_t site = tensor.producer == kNone ? kNone : run_.steps[tensor.producer].site;
    if (site == kNone || space_.sites[site].options.size() == 1) {
      fixed_bytes += bytes_of(index, 0);
    } else {
      ++held.try_emplace({site, tensor.slot, space_.memory_of_tensor[index]}, Moment::Held{index})
            .first->second.count;
    }
  }
  std::vector key{own.site};
  key.insert(key.end(), space_.links_of_step[step].begin(), space_.links_of_step[step].end());
  for (const auto& [likeness, one] : held) key.insert(key.end(), likeness.begin(), likeness.end());
  const auto [place, is_new] = known.try_emplace(key, moments.size());
  moment_of_step_.push_back(place->second);
  if (is_new) {
    Moment& moment = moments.emplace_back(Moment{step, {}, {}});
    std::set sites{own.site};
    for (const auto& [likeness, one] : held) {
      moment.held.push_back(one);
      sites.insert(likeness[0]);
    }
    std::ranges::copy_if(sites, std::back_inserter(moment.sites),
                         [&](std::size_t site) { return space_.sites[site].options.size() > 1; });
  }
  Moment& moment = moments[place->second];
  moment.fixed_bytes = std::max(moment.fixed_bytes, fixed_bytes);
  auto kept = moment.held.begin();
  for (const auto& [likeness, one] : held) {
    kept->count = std::max(kept->count, one.count);
    ++kept;
  }
}

std::int64_t Ledger::bytes_of(std::size_t tensor, std::size_t option) const {
  const Tensor& own = run_.tensors[tensor];
  MemoryId memory = space_.memory_of_tensor[tensor];
  if (option > 0)
    memory = space_.sites[run_.steps[own.producer].site].options[option].outputs[own.slot];
  if (memory == space_.memory_of_tensor[tensor] && run_.is_script) return own.l1_bytes;
  return space_.l1_bytes(space_.spec_of_tensor[tensor], memory);
}

std::int64_t Ledger::converted_bytes(std::size_t link, const Chosen& chosen) const {
  if (link == kNone) return 0;
  const Link& own = space_.links[link];
  const std::size_t producer = own.producer == kNone ? 0 : chosen(own.producer);
  const std::size_t consumer = chosen(own.consumer);
  if (consumer == kNone) return 0;
  // Converted or not, it will lie where its reader wants it.
  if (producer == kNone) {
    return space_.l1_bytes(
        own.spec, consumer == 0 ? own.wanted
                                : space_.sites[own.consumer].options[consumer].inputs[own.input]);
  }
  const auto ends = space_.conversion_at(own, producer, consumer);
  return ends ? space_.l1_bytes(own.spec, ends->second) : 0;
}

std::vector<Stage> Ledger::stages_of(std::size_t step, std::size_t option) const {
  if (option == 0 || is_unknown_[step]) return present_stages_[step];
  const Timing* timing = space_.sites[run_.steps[step].site].options[option].timing;
  if (timing == nullptr || !timing->op) return {};
  std::vector<Stage> stages = timing->stages;
  const std::string_view family = timing->op->data().attributes->signature().family;
  const bool is_exact = space_.settings.is_alone || family == "matmul" || family == "conv";
  for (Stage& stage : stages)
    stage.buffer_bytes = scaled(stage.buffer_bytes, is_exact ? 1 : threshold::kBufferMargin);
  return stages;
}

std::int64_t Ledger::need_bytes(const Moment& moment, const Chosen& chosen) const {
  const Step& step = run_.steps[moment.step];
  const std::size_t own = chosen(step.site);
  const std::vector<std::int64_t>& scratch = scratch_bytes_[step.site];
  std::int64_t bytes =
      moment.fixed_bytes + (own == kNone ? std::ranges::min(scratch) : scratch[own]);
  for (const auto& [tensor, count] : moment.held) {
    const std::size_t option = chosen(run_.steps[run_.tensors[tensor].producer].site);
    if (option != kNone) bytes += count * bytes_of(tensor, option);
  }
  // A conversion's copy is its output.
  if (step.kind == StepKind::conversion && own != 0) return bytes;
  for (const std::size_t link : space_.links_of_step[moment.step])
    bytes += converted_bytes(link, chosen);
  return bytes;
}

// Such a step has run, so it fits as long as it needs no more than it did.
bool Ledger::may_keep_its_need(std::size_t step, std::size_t option) const {
  return option == 0 || option == kNone || is_unknown_[step];
}

std::int64_t Ledger::slack_bytes(const Moment& moment, const Chosen& chosen) const {
  for (const Choice& options : moment.overflowing) {
    if (std::ranges::equal(options, moment.sites, {}, {}, chosen)) return -1;
  }
  const bool may_keep = may_keep_its_need(moment.step, chosen(run_.steps[moment.step].site));
  return std::max(moment.room_bytes, may_keep ? moment.present_bytes : 0) -
         need_bytes(moment, chosen);
}

std::vector<Ledger::Need> Ledger::needs(const Choice& choice, const Frees& frees) const {
  Replay replay(*this, choice, frees);
  std::vector<Need> found;
  found.reserve(run_.steps.size());
  for (std::size_t step = 0; step < run_.steps.size(); ++step)
    found.push_back(replay.run_step(step));
  return found;
}

std::size_t Ledger::first_overflow(const std::vector<Need>& needs, const Choice& choice) const {
  for (std::size_t step = 0; step < needs.size(); ++step) {
    const bool may_keep = may_keep_its_need(step, choice[run_.steps[step].site]);
    if (needs[step].bytes >
        std::max(space_.l1_room_bytes, may_keep ? present_needs_[step].bytes : 0))
      return step;
  }
  return kNone;
}

bool Ledger::fits(const Choice& choice, const Frees& frees) const {
  return first_overflow(needs(choice, frees), choice) == kNone;
}

bool Ledger::admit(const Choice& choice) {
  const std::vector<Need> found = needs(choice, possible_frees);
  const std::size_t step = first_overflow(found, choice);
  if (step == kNone || fits(choice, {})) return true;
  const Chosen chosen = [&](std::size_t site) { return choice[site]; };
  // The holes may be an earlier step's doing, if this one needs no more than it did.
  for (const std::size_t at : {step, found[step].lowest_made_at}) {
    Moment& moment = moments[moment_of_step_[at]];
    const std::int64_t bytes = need_bytes(moment, chosen);
    if (may_keep_its_need(at, choice[run_.steps[at].site]) && bytes <= moment.present_bytes)
      continue;
    if (moment.overflowing.size() < kMostNamedOverflows &&
        std::ranges::any_of(moment.sites, chosen)) {
      std::ranges::transform(moment.sites, std::back_inserter(moment.overflowing.emplace_back()),
                             chosen);
    } else {
      moment.room_bytes = std::min(moment.room_bytes, bytes - 1);
    }
    return false;
  }
  for (Moment& moment : moments) moment.room_bytes -= space_.l1_room_bytes / 8;
  return false;
}

Frees Ledger::needed_frees(const Choice& choice) const {
  if (fits(choice, {})) return {};
  Frees frees = possible_frees;
  for (const auto& one : possible_frees) {
    frees.erase(one);
    if (!fits(choice, frees)) frees.insert(one);
  }
  return frees;
}

}  // namespace npe::detail::search
