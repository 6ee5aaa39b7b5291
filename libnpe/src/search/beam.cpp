// Goes through the sites in order with a beam of partial choices. Two that leave the same tensors
// in the same memories have the same future, so only the cheaper one is kept. A link costs once
// both of its sites are decided, so the last layer's output meets the first site's wish for it.
// That flatters choices whose conversions are still to come, so part of the beam goes to those that
// are cheapest if the rest of the run stays as it is.

#include "search/beam.hpp"

#include <unordered_set>

namespace npe::detail::search {
namespace {

constexpr std::size_t kHopefulWidth = 80;
constexpr std::size_t kBeamWidth = 128;
// Stands for an impossible conversion in sums from which it is taken away again.
constexpr double kImpossibleNs = 1e12;
// Choices that leave about as much of L1 count as alike.
constexpr std::int64_t kSlackStepBytes = 128 << 10;

struct Decision {
  std::size_t site = 0;
  std::vector<std::size_t> links;    // Those whose other end is decided by then.
  std::vector<std::size_t> moments;  // Those that it bears on.
  // The last turns that look at its option at all, at its outputs, and at its inputs.
  std::size_t needed_until = 0;
  std::size_t outputs_until = 0;
  std::size_t inputs_until = 0;
  std::size_t slot = 0;  // In a state.
  std::vector<std::size_t> later_links;
};

struct State {
  std::vector<std::size_t> options;  // By slot.
  double cost_ns = 0;
  std::int64_t slack_bytes = INT32_MAX;  // For tensors whose producers are still to be decided.
  bool is_unchanged = true;
  double sure_ns = 0;  // What it adds to the run's time if no later site changes.
};

struct Extension {
  double cost_ns = 0;
  std::size_t state = 0;
  std::size_t option = 0;
  double sure_ns = 0;
};

void mix(std::size_t& hash, std::size_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15ULL;
  hash ^= hash >> 29U;
}

class Beam {
 public:
  Beam(Space& space, const Ledger& ledger)
      : space_(space), ledger_(ledger), turn_of_(space.sites.size(), kNone) {
    for (std::size_t site = 0; site < space.sites.size(); ++site) {
      if (space.sites[site].options.size() == 1) continue;
      const std::size_t turn = turn_of_[site] = turns_.size();
      turns_.push_back({site, {}, {}, turn, turn, turn});
    }
    add_links();
    add_moments();
  }

  Choice cheapest() {
    std::vector<State> states(1);
    std::vector<std::vector<Extension>> history;
    for (std::size_t turn = 0; turn < turns_.size(); ++turn) {
      open(turn);
      history.push_back(advance(turn, states));
    }
    Choice choice(space_.sites.size());
    auto state = static_cast<std::size_t>(std::ranges::min_element(states, {}, &State::cost_ns) -
                                          states.begin());
    for (std::size_t turn = turns_.size(); turn-- > 0;) {
      choice[turns_[turn].site] = history[turn][state].option;
      state = history[turn][state].state;
    }
    return choice;
  }

 private:
  static void extend(std::size_t& until, std::size_t turn) { until = std::max(until, turn); }

  void add_links() {
    for (std::size_t i = 0; i < space_.links.size(); ++i) {
      const Link& link = space_.links[i];
      const std::size_t from = link.producer == kNone ? kNone : turn_of_[link.producer];
      const std::size_t to = turn_of_[link.consumer];
      if (from == kNone && to == kNone) continue;
      const std::size_t last =
          from == kNone || to == kNone ? std::min(from, to) : std::max(from, to);
      turns_[last].links.push_back(i);
      if (from == kNone || to == kNone) continue;
      if (from != to) turns_[std::min(from, to)].later_links.push_back(i);
      extend(turns_[from].outputs_until, last);
      extend(turns_[to].inputs_until, last);
      for (const std::size_t end : {from, to}) extend(turns_[end].needed_until, last);
    }
  }

  void add_moments() {
    for (std::size_t i = 0; i < ledger_.moments.size(); ++i) {
      const Moment& moment = ledger_.moments[i];
      const std::size_t own = turn_of_[space_.run.steps[moment.step].site];
      for (const std::size_t site : moment.sites) {
        Decision& decision = turns_[turn_of_[site]];
        decision.moments.push_back(i);
        extend(decision.needed_until, turn_of_[moment.sites.back()]);
        if (own != kNone) extend(decision.outputs_until, own);
      }
    }
  }

  // Gives the turn's site a slot that no site which is still needed has.
  void open(std::size_t turn) {
    std::erase_if(active_,
                  [&](std::size_t earlier) { return turns_[earlier].needed_until < turn; });
    std::size_t& slot = turns_[turn].slot;
    const auto slot_of = [&](std::size_t earlier) { return turns_[earlier].slot; };
    while (std::ranges::count(active_, slot, slot_of) > 0) ++slot;
    active_.push_back(turn);
  }

  std::size_t option_in(const State& state, std::size_t site, std::size_t turn,
                        std::size_t own) const {
    const std::size_t at = site == kNone ? kNone : turn_of_[site];
    if (at == kNone) return 0;
    if (at >= turn) return at == turn ? own : kNone;
    return state.options[turns_[at].slot];
  }

  // Of options that meet their neighbours alike, a dearer one counts only if it needs less of L1.
  std::vector<std::pair<double, std::size_t>> worthy_options(std::size_t site) {
    const std::vector<Option>& options = space_.sites[site].options;
    std::vector<std::pair<double, std::size_t>> ranked;
    for (std::size_t i = 1; i < options.size(); ++i) {
      if (const double cost = space_.cost_ns(site, i); std::isfinite(cost))
        ranked.emplace_back(cost, i);
    }
    std::ranges::sort(ranked);
    std::map<std::pair<std::vector<MemoryId>, std::vector<MemoryId>>, std::int64_t> least_bytes;
    std::erase_if(ranked, [&](const auto& one) {
      const Option& option = options[one.second];
      const std::int64_t bytes = ledger_.scratch_bytes(site, one.second);
      const auto [least, is_new] = least_bytes.try_emplace({option.inputs, option.outputs}, bytes);
      return !is_new && std::exchange(least->second, std::min(least->second, bytes)) <= bytes;
    });
    ranked.emplace_back(space_.cost_ns(site, 0), 0);
    return ranked;
  }

  std::vector<Extension> extensions(std::size_t turn, const std::vector<State>& states) {
    const Decision& decision = turns_[turn];
    const auto options = worthy_options(decision.site);
    std::vector<double> later_ns;
    later_ns.reserve(options.size());
    for (const auto& [own_ns, option] : options)
      later_ns.push_back(later_costs_ns(decision, option));
    std::vector<Extension> all;
    // States that agree on the links' other ends pay the same for each option.
    std::map<std::vector<std::size_t>, std::vector<double>> costs_by_ends;
    for (std::size_t index = 0; index < states.size(); ++index) {
      const State& state = states[index];
      std::vector<std::size_t> ends;
      for (const std::size_t i : decision.links) {
        for (const std::size_t site : {space_.links[i].producer, space_.links[i].consumer})
          ends.push_back(option_in(state, site, turn, kNone));
      }
      std::vector<double>& costs = costs_by_ends[ends];
      for (std::size_t i = costs.size(); i < options.size(); ++i)
        costs.push_back(options[i].first + link_costs_ns(decision, ends, options[i].second));
      for (std::size_t i = 0; i < options.size(); ++i) {
        if (costs[i] >= kImpossibleNs) continue;
        all.push_back({state.cost_ns + costs[i], index, options[i].second,
                       state.sure_ns + costs[i] - costs.back() + later_ns[i]});
      }
    }
    return all;
  }

  double link_cost_ns(std::size_t link, std::size_t producer_option, std::size_t consumer_option) {
    return std::min(kImpossibleNs,
                    space_.cost_ns(space_.links[link], producer_option, consumer_option));
  }

  double link_costs_ns(const Decision& decision, const std::vector<std::size_t>& ends,
                       std::size_t option) {
    const auto end = [&](std::size_t i) { return ends[i] == kNone ? option : ends[i]; };
    double cost = 0;
    for (std::size_t i = 0; i < decision.links.size(); ++i)
      cost += link_cost_ns(decision.links[i], end(2 * i), end((2 * i) + 1));
    return cost;
  }

  double later_costs_ns(const Decision& decision, std::size_t option) {
    double cost = 0;
    for (const std::size_t link : decision.later_links) {
      const bool produces = space_.links[link].producer == decision.site;
      cost += link_cost_ns(link, produces ? option : 0, produces ? 0 : option);
    }
    return cost;
  }

  std::size_t future_of(const State& state, std::size_t turn, std::size_t own) const {
    std::size_t hash = 0;
    for (const std::size_t earlier : active_) {
      const Decision& decision = turns_[earlier];
      const Option& option =
          space_.sites[decision.site].options[option_in(state, decision.site, turn, own)];
      for (const MemoryId memory : option.outputs)
        mix(hash, decision.outputs_until > turn ? memory : 0);
      for (const MemoryId memory : option.inputs)
        mix(hash, decision.inputs_until > turn ? memory : 0);
    }
    return hash;
  }

  // Negative if the ledger has no room.
  std::int64_t slack_after(const State& state, std::size_t turn, std::size_t own) const {
    const Chosen chosen = [&](std::size_t site) { return option_in(state, site, turn, own); };
    std::int64_t least = turn < pending_until_ ? state.slack_bytes : INT32_MAX;
    for (const std::size_t index : turns_[turn].moments) {
      const Moment& moment = ledger_.moments[index];
      const std::int64_t slack = ledger_.slack_bytes(moment, chosen);
      if (slack < 0) return slack;
      if (is_pending(moment, turn)) least = std::min(least, slack);
    }
    return least;
  }

  // Its own site is decided, but not all whose tensors it holds.
  bool is_pending(const Moment& moment, std::size_t turn) const {
    const std::size_t own = turn_of_[space_.run.steps[moment.step].site];
    return (own == kNone || own <= turn) && turn_of_[moment.sites.back()] > turn;
  }

  // Returns how each new state came about.
  std::vector<Extension> advance(std::size_t turn, std::vector<State>& states) {
    std::vector<State> next;
    std::vector<Extension> taken;
    std::unordered_map<std::size_t, std::int64_t> most_slack;  // By future.
    const bool has_pending = std::ranges::any_of(
        turns_[turn].moments, [&](std::size_t i) { return is_pending(ledger_.moments[i], turn); });
    const auto keep = [&](const Extension& one, bool is_unchanged) {
      const State& state = states[one.state];
      const std::size_t future = future_of(state, turn, one.option);
      const auto rival = most_slack.find(future);
      if (!is_unchanged && rival != most_slack.end() && !has_pending && turn >= pending_until_)
        return;
      const std::int64_t slack = slack_after(state, turn, one.option);
      if (!is_unchanged &&
          (slack < 0 || (rival != most_slack.end() && slack < rival->second + kSlackStepBytes)))
        return;
      most_slack[future] = std::max(most_slack[future], slack);
      State& made =
          next.emplace_back(State{state.options, one.cost_ns, slack, is_unchanged, one.sure_ns});
      made.options.resize(std::max(made.options.size(), turns_[turn].slot + 1));
      made.options[turns_[turn].slot] = one.option;
      taken.push_back(one);
    };
    std::vector<Extension> all = extensions(turn, states);
    const Extension unchanged = *std::ranges::find_if(all, [&](const Extension& one) {
      return states[one.state].is_unchanged && one.option == 0;
    });
    for (const auto& [time_ns, width] : {std::pair(&Extension::cost_ns, kHopefulWidth),
                                         std::pair(&Extension::sure_ns, kBeamWidth)}) {
      std::ranges::stable_sort(all, {}, time_ns);
      for (auto one = all.begin(); one != all.end() && next.size() < width; ++one)
        keep(*one, false);
    }
    keep(unchanged, true);
    for (const std::size_t index : turns_[turn].moments) {
      if (is_pending(ledger_.moments[index], turn))
        extend(pending_until_, turn_of_[ledger_.moments[index].sites.back()]);
    }
    states = std::move(next);
    return taken;
  }

  Space& space_;
  const Ledger& ledger_;
  std::vector<std::size_t> turn_of_;  // By site; kNone if it has no choice.
  std::vector<Decision> turns_;
  std::vector<std::size_t> active_;
  std::size_t pending_until_ = 0;
};

}  // namespace

Choice cheapest_choice(Space& space, const Ledger& ledger) {
  return Beam(space, ledger).cheapest();
}

}  // namespace npe::detail::search
