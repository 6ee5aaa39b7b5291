#include "search/search.hpp"

#include "search/beam.hpp"

namespace npe::detail::search {
namespace {

constexpr int kMostOverflows = 500;
// A rough time must beat an exact one by this much to be worth timing exactly too.
constexpr double kRoughHandicap = 1.02;

struct Trial {
  Site* site = nullptr;
  Timing* timing = nullptr;
};

std::size_t producer_option(const Link& link, const Choice& choice) {
  return link.producer == kNone ? 0 : choice[link.producer];
}

// A second thread would idle beside a single trial, so it takes the site's next best meanwhile.
void add_runner_up(Space& space, std::vector<Trial>& trials) {
  const auto [site, first] = trials[0];
  Trial best{site};
  double least_ns = site->weight > 0 ? site->model_ns / site->weight : 0;
  for (const Option& option : site->options) {
    if (option.timing) least_ns = std::min(least_ns, option.timing->time_ns.value_or(HUGE_VAL));
  }
  for (const Option& option : site->options) {
    if (option.timing == nullptr || option.timing == first || !option.timing->is_open()) continue;
    const double time_ns = space.hoped_ns(*site, *option.timing);
    if (time_ns < least_ns) std::tie(best.timing, least_ns) = std::pair(option.timing, time_ns);
  }
  if (best.timing && site->tries > 1) trials.push_back(best);
}

// Returns whether anything was still open.
bool simulate_choice(Space& space, const Choice& choice) {
  std::vector<Trial> trials;
  for (std::size_t i = 0; i < choice.size(); ++i) {
    Timing* timing = space.sites[i].options[choice[i]].timing;
    if (timing && timing->is_open()) trials.push_back({&space.sites[i], timing});
  }
  std::vector<Timing*> batch = conversions_of(space, choice);
  const bool has_refusal = std::ranges::any_of(batch, &Timing::is_refused);
  std::erase_if(batch, [](const Timing* one) { return !one->is_open(); });
  if (trials.size() == 1 && batch.empty()) add_runner_up(space, trials);
  std::ranges::transform(trials, std::back_inserter(batch), &Trial::timing);
  space.timings.simulate(batch, true);
  for (const auto& [site, timing] : trials) {
    --site->tries;
    space.learn(*site, *timing);
  }
  return has_refusal || !batch.empty();
}

// Returns whether anything was still rough.
bool settle_choice(Space& space, const Choice& choice) {
  std::vector<Timing*> batch = conversions_of(space, choice);
  std::map<std::size_t, double> rough_ns;  // By site.
  for (std::size_t i = 0; i < choice.size(); ++i) {
    Timing* timing = space.sites[i].options[choice[i]].timing;
    if (timing && timing->is_rough) rough_ns[i] = batch.emplace_back(timing)->time_ns.value_or(1);
  }
  if (space.settings.may_stay_rough || std::ranges::none_of(batch, &Timing::is_rough)) return false;
  space.timings.simulate(batch);
  for (const auto& [site, before_ns] : rough_ns) {
    const std::vector<Option>& options = space.sites[site].options;
    // Its rivals' samples are likely to be as short of the truth.
    const double miss = options[choice[site]].timing->time_ns.value_or(0) / before_ns;
    for (const Option& option : options) {
      if (option.timing) option.timing->handicap = kRoughHandicap * std::max(1.0, miss);
    }
  }
  return true;
}

// Options that once overflowed may have done so for the holes that other sites left.
Choice with_second_chances(Space& space, const Ledger& ledger, Choice choice) {
  for (const Moment& moment : ledger.moments) {
    for (const Choice& options : moment.overflowing) {
      Choice other = choice;
      for (std::size_t i = 0; i < options.size(); ++i) other[moment.sites[i]] = options[i];
      const auto gains = [&] { return time_ns_of(space, other) < time_ns_of(space, choice); };
      if (!gains() || !ledger.fits(other, ledger.possible_frees)) continue;
      simulate_choice(space, other);
      if (gains()) settle_choice(space, other);
      if (gains()) choice = other;
    }
  }
  return choice;
}

double settled_share(const Space& space, const Choice& choice) {
  double settled_ns = 0;
  for (std::size_t i = 0; i < choice.size(); ++i) {
    const Timing* timing = space.sites[i].options[choice[i]].timing;
    if (timing == nullptr || !timing->is_open())
      settled_ns += space.sites[i].time_ns * (timing && timing->is_rough ? 0.7 : 1);
  }
  return settled_ns / std::max(1.0, space.total_ns);
}

}  // namespace

std::vector<Timing*> conversions_of(Space& space, const Choice& choice) {
  std::vector<Timing*> found;
  for (const Link& link : space.links) {
    if (const auto ends =
            space.conversion_at(link, producer_option(link, choice), choice[link.consumer]))
      found.push_back(&space.conversion(link.spec, ends->first, ends->second));
  }
  for (std::size_t i = 0; i < choice.size(); ++i) {
    if (Timing* last = space.last_conversion(i, space.sites[i].options[choice[i]]))
      found.push_back(last);
  }
  for (Timing* conversion : found) space.prepare(*conversion);
  return found;
}

double time_ns_of(Space& space, const Choice& choice) {
  double time_ns = 0;
  for (const Link& link : space.links)
    time_ns += space.time_ns(link, producer_option(link, choice), choice[link.consumer]);
  for (std::size_t i = 0; i < choice.size(); ++i) time_ns += space.time_ns(i, choice[i]);
  return time_ns;
}

Choice search(Space& space, Ledger& ledger, const Control& control) {
  for (int overflows = 0; overflows < kMostOverflows;) {
    Choice choice = cheapest_choice(space, ledger);
    control.report(std::lerp(kProgressAfterListing, 0.95, settled_share(space, choice)));
    // What does not fit is not worth simulating.
    if (!ledger.admit(choice)) {
      ++overflows;
    } else if (!simulate_choice(space, choice) && !settle_choice(space, choice)) {
      return with_second_chances(space, ledger, choice);
    }
  }
  return Choice(space.sites.size());
}

}  // namespace npe::detail::search
