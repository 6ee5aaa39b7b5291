#include "search/space.hpp"

#include "support/fields.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::search {
namespace {

// Until a site has simulated one of a family, the search hopes for this much more of it. The guess
// of a short op is mostly latencies, which are less sure, and it is quick to simulate.
constexpr double kHopeOfNewFamily = 0.95;
constexpr double kHopeOfShortOp = 0.72;
constexpr double kShortOpNs = 25'000;
// A gain of less than this is not worth a simulation.
constexpr double kNegligibleShare = 0.004;
// However short the run's other ops, an edit need gain no more than this share of its own call.
constexpr double kLargestEditShare = 0.1;
constexpr std::int64_t kPageAlignmentBytes = 32;

npe::Op first_op_of(const Steps& run) {
  for (const Step& step : run.steps) {
    for (const DeviceCall& launch : step.launches) {
      if (launch.op) return *launch.op;
    }
  }
  throw InputError("no op of the run has a model");
}

// ttnn cuts rows anew only on the way to or from an interleaved tensor.
bool can_convert(const TensorSpec& from, const TensorSpec& to) {
  const auto is_usable = [](const TensorSpec& spec) {
    return !spec.is_sharded() || (spec.memory.is_l1 && spec.has_valid_shards());
  };
  return is_usable(from) && is_usable(to) &&
         (from.is_tiled || !from.is_sharded() || !to.is_sharded());
}

}  // namespace

double Site::time_with(double one_ns) const {
  if (model_ns <= 0) return weight * one_ns;
  const double scale = std::min(time_ns / model_ns, threshold::kFarFromModelRatio);
  return (scale * weight * one_ns) + (time_ns - (scale * model_ns));
}

Space::Space(const Steps& run, const SearchSettings& settings, Timings& timings,
             const Control& control)
    : run(run), settings(settings), timings(timings), sample_op(first_op_of(run)) {
  const ops::DeviceOp& op = sample_op.data();
  l1_banks_ = area(op.widest_grid());
  gap_ns = kernels::traced_gap_ns(op.target.data(), {}).value_or(threshold::kTracedGapNs);
  l1_room_bytes = run.l1_bytes.value_or(std::llround(op.device.constants.l1_op_bytes)) -
                  settings.reserved_l1_bytes - (settings.is_alone ? 0 : threshold::kL1MarginBytes);
  for (const Tensor& tensor : run.tensors) {
    memory_of_tensor.push_back(id_of(tensor.spec));
    spec_of_tensor.push_back(spec_of(tensor.spec));
  }
  for (std::vector<std::size_t>& members : run.sites()) {
    const Step& first = run.steps[members[0]];
    Site& site = sites.emplace_back();
    site.options = {{nullptr, std::vector(first.inputs.size(), kOwnMemory),
                     std::vector(first.outputs.size(), kOwnMemory)}};
    site.steps = std::move(members);
  }
  time_sites();
  link_sites();
  find_weights();
  list_options(*this, control);
}

void Space::time_sites() {
  std::vector<Timing*> batch;
  for (const Step& step : run.steps) {
    for (const DeviceCall& launch : step.launches) {
      if (launch.op) batch.push_back(&timings.of(*launch.op));
    }
  }
  timings.simulate(batch);
  for (const Step& step : run.steps) {
    Site& site = sites[step.site];
    site.weight += step.weight();
    site.gaps_ns.resize(std::max(site.gaps_ns.size(), step.launches.size()));
    for (std::size_t i = 0; i < step.launches.size(); ++i) {
      const DeviceCall& launch = step.launches[i];
      const auto model_ns = launch.op ? timings.of(*launch.op).time_ns : std::nullopt;
      site.is_modelled &= model_ns.has_value();
      site.is_measured |= launch.measured_ns.has_value();
      site.model_ns += launch.weight * model_ns.value_or(0);
      site.time_ns += launch.weight * launch.measured_ns.value_or(model_ns.value_or(0));
      site.gaps_ns[i] += launch.weight * launch.gap_ns;
    }
  }
  for (Site& site : sites) {
    total_ns += site.time_ns;
    // Far faster than its model, it must run other kernels.
    site.is_understood = site.time_ns * threshold::kFarFromModelRatio >= site.model_ns ||
                         site.model_ns < site.weight * threshold::kShortestJudgedNs;
  }
}

void Space::link_sites() {
  std::map<std::array<std::size_t, 8>, std::size_t> known;
  for (const Step& step : run.steps) {
    std::vector<std::size_t>& own = links_of_step.emplace_back(step.inputs.size(), kNone);
    if (step.launches.empty() && step.kind != StepKind::fixed) continue;
    for (std::size_t i = 0; i < step.inputs.size() && step.kind != StepKind::sealed; ++i) {
      const Use& use = step.inputs[i];
      if (use.tensor == kNone) continue;
      const Tensor& tensor = run.tensors[use.tensor];
      Link link{tensor.producer == kNone ? kNone : run.steps[tensor.producer].site,
                tensor.slot,
                step.site,
                i,
                memory_of_tensor[use.tensor],
                id_of(use.spec),
                spec_of(use.spec)};
      if (step.kind == StepKind::conversion) {
        const Tensor& output = run.tensors[step.outputs[0]];
        link.must_copy = tensor.is_deallocated || tensor.hold == Hold::in_place ||
                         output.hold == Hold::in_place ||
                         (output.is_deallocated && tensor.last_use > output.made_at) ||
                         (output.is_deallocated && tensor.producer == kNone);
      }
      const std::array<std::size_t, 8> key{
          link.producer, link.slot,   link.consumer, link.input,
          link.stored,   link.wanted, link.spec,     link.must_copy ? 1U : 0U};
      own[i] = known.try_emplace(key, links.size()).first->second;
      if (own[i] == links.size()) links.push_back(link);
      links[own[i]].weight += step.weight();
    }
  }
}

void Space::find_weights() {
  std::vector<std::pair<std::size_t, std::size_t>> reader(run.tensors.size(), {kNone, 0});
  std::vector<bool> is_shared(run.tensors.size());
  for (const Step& step : run.steps) {
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      const std::size_t tensor = step.inputs[i].tensor;
      if (tensor == kNone) continue;
      const std::pair own(step.site, i);
      if (reader[tensor].first != kNone && reader[tensor] != own) is_shared[tensor] = true;
      reader[tensor] = own;
    }
  }
  const auto is_weight = [&](const Use& use) {
    if (use.tensor == kNone) return true;
    const Tensor& tensor = run.tensors[use.tensor];
    const bool is_loaded = tensor.producer == kNone || run.steps[tensor.producer].launches.empty();
    return is_loaded && !is_shared[use.tensor] && tensor.hold == Hold::anywhere &&
           !use.spec.memory.is_l1;
  };
  for (Site& site : sites) {
    site.lays_out.assign(site.options[0].inputs.size(), true);
    for (const std::size_t member : site.steps) {
      const std::vector<Use>& inputs = run.steps[member].inputs;
      for (std::size_t i = 0; i < site.lays_out.size(); ++i)
        site.lays_out[i] = site.lays_out[i] && i > 0 && i < inputs.size() && is_weight(inputs[i]);
    }
  }
}

MemoryId Space::id_of(TensorSpec spec) {
  tensor::drop_idle_cores(spec);
  std::string bytes;
  append_bytes(spec.memory, bytes);
  const auto [known, is_new] = memory_ids_.try_emplace(bytes, memories.size());
  if (is_new) memories.push_back(spec.memory);
  return known->second;
}

std::size_t Space::spec_of(TensorSpec spec) {
  spec.memory = {};
  std::string bytes;
  append_bytes(spec, bytes);
  const auto [known, is_new] = spec_ids_.try_emplace(bytes, specs_.size());
  if (is_new) specs_.push_back(spec);
  return known->second;
}

TensorSpec Space::placed(std::size_t spec, MemoryId memory) const {
  TensorSpec there = specs_[spec];
  there.memory = memories[memory];
  return there;
}

std::int64_t Space::l1_bytes(std::size_t spec, MemoryId memory) const {
  const MemoryConfig& place = memories[memory];
  const TensorSpec& own = specs_[spec];
  if (!place.is_l1) return 0;
  if (place.shard_height == 0) {
    return divide_up(own.pages(), l1_banks_) * round_up(own.page_bytes(), kPageAlignmentBytes);
  }
  return place.shard_height * place.shard_width * tile_bytes(own.type) / (kTileSide * kTileSide);
}

bool Space::is_laid_out(const Link& link, MemoryId wanted) const {
  const std::vector<bool>& lays_out = sites[link.consumer].lays_out;
  return link.input < lays_out.size() && lays_out[link.input] && !memories[wanted].is_l1;
}

std::optional<std::pair<MemoryId, MemoryId>> Space::conversion_at(
    const Link& link, std::size_t producer_option, std::size_t consumer_option) const {
  MemoryId stored = link.stored;
  MemoryId wanted = link.wanted;
  if (producer_option > 0)
    stored = sites[link.producer].options[producer_option].outputs[link.slot];
  if (consumer_option > 0)
    wanted = sites[link.consumer].options[consumer_option].inputs[link.input];
  // A report's two ends of one tensor may have guessed its shards differently.
  if (stored == wanted || (stored == link.stored && wanted == link.wanted) ||
      is_laid_out(link, wanted))
    return std::nullopt;
  return std::pair(stored, wanted);
}

Timing& Space::conversion(std::size_t spec, MemoryId from, MemoryId to) {
  const auto [known, is_new] = conversions_.try_emplace({spec, from, to});
  Conversion& made = known->second;
  if (!is_new) return made;
  std::tie(made.from, made.to) = std::pair(placed(spec, from), placed(spec, to));
  made.is_refused = !can_convert(made.from, made.to);
  const device::Device& device = sample_op.data().device;
  if (!made.is_refused)
    made.guess_ns =
        guessed_conversion_cycles(made.from, made.to, device) / device.constants.clock_ghz;
  return made;
}

void Space::prepare(Timing& conversion) const {
  auto& own = static_cast<Conversion&>(conversion);
  if (own.op || own.is_refused) return;
  std::string_view function = own.from.is_sharded() ? "sharded_to_interleaved" : "copy";
  if (own.to.is_sharded()) function = own.from.is_sharded() ? "reshard" : "interleaved_to_sharded";
  const ops::DeviceOp& like = sample_op.data();
  ops::Op call = like.part(function, {{own.from}});
  call.settings.compute_grid = like.widest_grid();
  call.outputs[0].memory = own.to.memory;
  try {
    own.op.emplace(std::make_shared<const ops::DeviceOp>(std::move(call), like.target, ""));
  } catch (const InputError&) {
    own.is_refused = true;
  }
}

Timing* Space::last_conversion(std::size_t site, const Option& option) {
  if (option.outputs.empty() || option.made == option.outputs[0]) return nullptr;
  const std::size_t output = run.steps[sites[site].steps[0]].outputs[0];
  return &conversion(spec_of_tensor[output], option.made, option.outputs[0]);
}

double Space::hoped_ns(const Site& site, const Timing& timing) const {
  if (timing.time_ns) return *timing.time_ns * (timing.is_rough ? timing.handicap : 1);
  if (timing.is_refused) return HUGE_VAL;
  const double hope =
      std::lerp(kHopeOfNewFamily, kHopeOfShortOp, std::min(1.0, kShortOpNs / timing.guess_ns));
  if (timing.family.empty()) return timing.guess_ns * hope;  // A conversion takes no try.
  if (site.tries <= 0) return HUGE_VAL;
  if (const auto own = site.learnt.find(timing.family); own != site.learnt.end()) {
    // The more of them have agreed with their guesses, the less is hoped of the rest.
    const auto [least, most, count] = own->second;
    const double doubt =
        count == 1 ? site.doubt : std::min(site.doubt, (most / least) - 1) / (count - 1);
    return timing.guess_ns * least * (1 + kNegligibleShare - doubt);
  }
  const auto other = least_ratios_.find(timing.family);
  return timing.guess_ns * (other == least_ratios_.end() ? 1 : other->second) * hope;
}

void Space::learn(Site& site, const Timing& timing) {
  if (!timing.time_ns || timing.guess_ns <= 0) return;
  const double ratio = *timing.time_ns / timing.guess_ns;
  Learnt& own = site.learnt[timing.family];
  own = {std::min(own.least_ratio, ratio), std::max(own.most_ratio, ratio), own.count + 1};
  double& least = least_ratios_.try_emplace(timing.family, ratio).first->second;
  least = std::min(least, ratio);
}

double Space::added_gaps_ns(const Site& site, const Option& option) const {
  const std::size_t launches = option.timing ? option.timing->stages.size() : 0;
  double added = 0;
  for (std::size_t i = launches; i < site.gaps_ns.size(); ++i) added -= site.gaps_ns[i];
  for (std::size_t i = site.gaps_ns.size(); i < launches; ++i) added += site.weight * gap_ns;
  return added;
}

double Space::time_ns(std::size_t site, std::size_t option) {
  const Site& own = sites[site];
  if (option == 0) return own.time_ns;
  const Option& taken = own.options[option];
  double time = added_gaps_ns(own, taken);
  if (taken.timing) time += own.time_with(hoped_ns(own, *taken.timing));
  if (const Timing* last = last_conversion(site, taken))
    time += own.weight * (hoped_ns(own, *last) + gap_ns);
  return time;
}

double Space::cost_ns(std::size_t site, std::size_t option) {
  const Site& own = sites[site];
  if (option == 0) return own.time_ns;
  return time_ns(site, option) +
         ((own.options[option].lowers_precision ? 2 : 1) * least_gain_ns(own));
}

double Space::least_gain_ns(const Site& site) const {
  return std::clamp(threshold::kEditShareOfRun * total_ns, threshold::kEditShare * site.time_ns,
                    kLargestEditShare * site.time_ns);
}

double Space::time_ns(const Link& link, std::size_t producer_option, std::size_t consumer_option) {
  const auto ends = conversion_at(link, producer_option, consumer_option);
  if (!ends) return link.must_copy && consumer_option > 0 ? HUGE_VAL : 0;
  const Site& site = sites[link.consumer];
  // The op would free the copy, and leave the script's own tensor in L1.
  if (run.steps[site.steps[0]].frees_input && memories[ends->first].is_l1) return HUGE_VAL;
  const double one_ns = hoped_ns(site, conversion(link.spec, ends->first, ends->second));
  return std::isinf(one_ns) ? one_ns : link.weight * (one_ns + gap_ns);
}

// A conversion edits a call that would otherwise stay as it is.
double Space::cost_ns(const Link& link, std::size_t producer_option, std::size_t consumer_option) {
  const double time = time_ns(link, producer_option, consumer_option);
  return time > 0 && consumer_option == 0 ? time + least_gain_ns(sites[link.consumer]) : time;
}

}  // namespace npe::detail::search
