// Each site's options, from its op's candidates.

#include "ops/layouts.hpp"
#include "search/space.hpp"
#include "support/parallel.hpp"

namespace npe::detail::search {
namespace {

constexpr std::size_t kMostOffered = 4;
constexpr std::int64_t kFewestTries = 6;
// A site with this share of the run gets all the tries, and the widest benefit of the doubt.
constexpr double kLargeShare = 0.15;
constexpr double kMostDoubt = 0.08;

class OptionLister {
 public:
  OptionLister(Space& space, std::size_t index)
      : space_(space),
        run_(space.run),
        site_(space.sites[index]),
        step_(run_.steps[site_.steps[0]]) {}

  // It takes its tensor wherever that lies, or converts it to any other memory.
  void list_conversions() {
    const TensorSpec& spec = step_.inputs[0].spec;
    std::vector<MemoryConfig> all = ops::interleavings();
    const ops::Freedom freedom{.offered = offered()};
    all.insert(all.end(), freedom.offered.begin(), freedom.offered.end());
    for (const MemoryConfig& memory : ops::shardings_of(spec, space_.sample_op.data(), freedom))
      all.push_back(memory);
    all.push_back(run_.tensors[step_.outputs[0]].spec.memory);
    std::vector<MemoryId> seen;
    for (const MemoryConfig& memory : all)
      ops::add_once(seen, space_.id_of({spec.shape, spec.type, spec.is_tiled, memory}));
    for (const MemoryId memory : seen) {
      if (may_hold(0, memory)) site_.options.push_back({nullptr, {memory}, {memory}, memory});
    }
  }

  void list_candidates(const npe::Op& op, const Control& control) {
    const ops::DeviceOp& own = op.data();
    const SearchSettings& settings = space_.settings;
    const bool has_weights =
        site_.lays_out.size() > 1 && std::ranges::count(site_.lays_out, false) == 1;
    const std::vector<ops::Candidate> candidates =
        own.attributes->candidates(own, {settings.moves_tensors, has_weights,
                                         settings.lowers_precision, settings.is_alone, offered()});
    const bool is_unchecked =
        own.attributes->signature().config_keys.empty() && is_own_unchecked(op);
    std::vector<Timing*> timings(candidates.size());
    run_parallel(candidates.size(), control, [&](std::size_t i, const Control& /*own*/) {
      timings[i] = space_.timings.guessed(op, candidates[i], is_unchecked);
    });
    // Settings that a call ignores give the same device ops.
    std::set<std::string> seen;
    if (is_uniform()) seen.insert(launched_by(step_.launches));
    for (Timing* timing : timings) {
      if (timing && timing->op && seen.insert(timing->device_ops).second)
        add(op, *timing->op, *timing);
    }
  }

 private:
  bool is_uniform() const {
    return std::ranges::all_of(
        site_.steps, [&](std::size_t member) { return run_.steps[member].op == step_.op; });
  }

  static std::string launched_by(const std::vector<DeviceCall>& launches) {
    std::string content;
    for (const DeviceCall& launch : launches)
      content += launch.op ? launch.op->data().pinned().content() : "";
    return content;
  }

  bool is_own_unchecked(const npe::Op& op) const {
    try {
      return op.device_ops().size() == 1 && space_.timings.remembered_guess(op.data()).is_unchecked;
    } catch (const InputError&) {
      return false;
    }
  }

  // The shards of the quickest options of the sites before it.
  std::vector<MemoryConfig> offered() const {
    std::vector<MemoryConfig> found;
    for (const Link& link : links_in()) {
      const TensorSpec spec = space_.placed(link.spec, link.stored);
      if (spec.height() * spec.width() !=
          step_.inputs[0].spec.height() * step_.inputs[0].spec.width())
        continue;
      std::vector<std::pair<double, MemoryId>> ranked{{0, link.stored}};
      if (link.producer != kNone) {
        const std::vector<Option>& options = space_.sites[link.producer].options;
        for (const Option& option : std::span(options).subspan(1))
          ranked.emplace_back(option.timing ? option.timing->guess_ns : 0,
                              option.outputs[link.slot]);
      }
      std::ranges::stable_sort(ranked, {}, &std::pair<double, MemoryId>::first);
      const std::size_t most = found.size() + kMostOffered;
      for (const auto& [time_ns, id] : ranked) {
        const MemoryConfig& memory = space_.memories[id];
        if (memory.is_l1 && memory.shard_height > 0 && found.size() < most)
          ops::add_once(found, memory);
      }
    }
    return found;
  }

  std::vector<Link> links_in() const {
    std::vector<std::size_t> indices;
    for (const std::size_t member : site_.steps) {
      for (const std::size_t link : space_.links_of_step[member]) {
        if (link != kNone) ops::add_once(indices, link);
      }
    }
    std::vector<Link> found;
    found.reserve(indices.size());
    for (const std::size_t link : indices) found.push_back(space_.links[link]);
    return found;
  }

  bool may_hold(std::size_t slot, MemoryId memory) const {
    return std::ranges::all_of(site_.steps, [&](std::size_t member) {
      const std::size_t tensor = run_.steps[member].outputs[slot];
      const Hold hold = run_.tensors[tensor].hold;
      return hold == Hold::anywhere || memory == space_.memory_of_tensor[tensor] ||
             (hold == Hold::interleaved &&
              space_.memories[memory].sharding == Sharding::interleaved);
    });
  }

  // Only the op itself may see other shapes, and only weights other types.
  bool takes_inputs(const npe::Op& before, const npe::Op& after, Option& option) const {
    const auto given = before.inputs();
    const auto taken = after.inputs();
    if (given.size() != taken.size() && !space_.settings.is_alone) return false;
    for (std::size_t i = 0; i < std::min(given.size(), taken.size()); ++i) {
      const TensorSpec& old = given[i].second;
      const TensorSpec& spec = taken[i].second;
      option.inputs.push_back(space_.id_of(spec));
      option.lowers_precision |= spec.type != old.type;
      const bool stays = spec.memory == old.memory || (site_.lays_out[i] && !spec.memory.is_l1);
      if (!space_.settings.is_alone &&
          (spec.shape != old.shape || (!stays && step_.inputs[i].tensor == kNone)))
        return false;
    }
    option.lowers_precision |= after.data().fidelity != before.data().fidelity;
    return true;
  }

  void add(const npe::Op& before, const npe::Op& after, Timing& timing) {
    const ops::DeviceOp& op = after.data();
    const auto fullest = std::ranges::max(timing.stages, {}, &Stage::buffer_bytes);
    Option option{&timing, {}, {}};
    if (fullest.buffer_bytes + (timing.stages.size() == 1 ? op.l1_tensor_bytes() : 0) >
            space_.l1_room_bytes ||
        !takes_inputs(before, after, option))
      return;
    for (std::size_t slot = 0; slot < step_.outputs.size(); ++slot) {
      option.outputs.push_back(space_.id_of(op.outputs[slot]));
      if (slot > 0 && !may_hold(slot, option.outputs[slot])) return;
    }
    if (!option.outputs.empty()) option.made = option.outputs[0];
    if (option.outputs.empty() || may_hold(0, option.made)) return site_.options.push_back(option);
    if (option.outputs.size() > 1) return;
    std::vector stored{space_.memory_of_tensor[step_.outputs[0]]};
    for (const MemoryConfig& memory : ops::interleavings())
      ops::add_once(stored, space_.id_of({{1}, {}, true, memory}));
    for (const MemoryId memory : stored) {
      option.outputs[0] = memory;
      if (may_hold(0, memory)) site_.options.push_back(option);
    }
  }

  Space& space_;
  const Steps& run_;
  Site& site_;
  const Step& step_;
};

bool is_searchable(const Space& space, const Site& site) {
  const Step& step = space.run.steps[site.steps[0]];
  const auto is_selected = [&](std::size_t member) {
    const std::vector<DeviceCall>& launches = space.run.steps[member].launches;
    return !launches.empty() && !launches[0].nodes.empty();
  };
  return (step.kind == StepKind::editable ||
          (step.kind == StepKind::conversion && space.settings.moves_tensors)) &&
         site.is_modelled && site.is_understood && site.weight > 0 &&
         std::ranges::any_of(site.steps, is_selected);
}

}  // namespace

void list_options(Space& space, const Control& control) {
  std::vector<std::size_t> searched;
  for (std::size_t i = 0; i < space.sites.size(); ++i) {
    if (is_searchable(space, space.sites[i])) searched.push_back(i);
  }
  std::ranges::stable_sort(searched, std::greater(),
                           [&](std::size_t i) { return space.sites[i].time_ns; });
  for (; std::ssize(searched) > space.settings.most_sites; searched.pop_back())
    space.sites[searched.back()].is_passed_over = true;
  std::ranges::sort(searched);
  for (const std::size_t index : searched) {
    control.report(std::lerp(kProgressAfterTiming, kProgressAfterListing,
                             static_cast<double>(index) / static_cast<double>(space.sites.size())));
    Site& site = space.sites[index];
    const double standing = std::min(1.0, site.time_ns / space.total_ns / kLargeShare);
    const std::int64_t most = space.settings.tries;
    site.tries = std::min(most, kFewestTries + static_cast<std::int64_t>(standing * as_real(most)));
    site.doubt = kMostDoubt * std::sqrt(standing);
    site.is_searched = true;
    const Step& step = space.run.steps[site.steps[0]];
    OptionLister lister(space, index);
    if (step.kind == StepKind::conversion) {
      lister.list_conversions();
    } else if (step.op) {
      lister.list_candidates(*step.op, without_progress(control));
    }
  }
}

}  // namespace npe::detail::search
