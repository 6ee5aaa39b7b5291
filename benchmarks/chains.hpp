#pragma once

#include <nlohmann/json.hpp>
#include <random>

#include "search/search.hpp"

// Seeded chains of ttnn ops, and the best that any combination of their options gives.
namespace npe::chains {

using namespace detail::search;  // NOLINT(google-build-using-namespace)

/// Two to five ops on tensors in DRAM. A sum also reads an earlier tensor, which then lives longer.
inline Steps seeded_chain(std::uint32_t seed, const Target& target,
                          const std::vector<std::int64_t>& sides) {
  std::mt19937 random(seed);
  const auto side = [&] { return sides[random() % sides.size()]; };
  Steps run;
  run.tensors.push_back({{{1, 1, random() % 3 == 0 ? kTileSide : side(), side()}}});
  for (std::size_t site = 0, count = 2 + (random() % 4), latest = 0; site < count; ++site) {
    constexpr std::array kFunctions{"matmul", "matmul", "add", "gelu", "layer_norm", "softmax"};
    const std::string function = kFunctions[random() % kFunctions.size()];
    const TensorSpec input = run.tensors[latest].spec;
    Step step{.kind = StepKind::editable, .site = site, .inputs = {{input, latest}}};
    if (function == "matmul" || function == "add") {
      const TensorSpec other =
          function == "add" ? input : TensorSpec{{1, 1, input.side(0), side()}};
      const auto earlier = std::ranges::find(run.tensors, other, &Tensor::spec);
      const bool is_residual =
          function == "add" && earlier != run.tensors.begin() + static_cast<std::ptrdiff_t>(latest);
      step.inputs.push_back(
          {other, is_residual ? earlier - run.tensors.begin() : run.tensors.size()});
      if (!is_residual) run.tensors.push_back({other});
    }
    detail::Json call{{"format", "npe-op"}, {"version", 1}, {"op", function}, {"traced", true}};
    for (const Use& use : step.inputs) call["inputs"].push_back({{"shape", use.spec.shape}});
    const Op& op = step.op.emplace(call.dump(), target);
    step.launches = {{function, op, {0}, 1, {}, 500}};
    step.outputs = {latest = run.tensors.size()};
    run.tensors.push_back({op.outputs()[0]});
    run.steps.push_back(step);
  }
  run.link();
  return run;
}

/// Tries every combination, but for those that begin dearer than the best or beyond L1.
class Exhaustion {
 public:
  explicit Exhaustion(Space& space) : space_(space), choice_(space.sites.size(), kNone) {
    std::vector<Timing*> all;
    for (const Site& site : space.sites) {
      for (const Option& option : site.options) {
        if (option.timing) all.push_back(option.timing);
      }
    }
    space.timings.simulate(all);
    for (std::size_t site = 0; site < space.sites.size(); ++site) {
      auto& own = ranked_.emplace_back();
      for (std::size_t i = 0; i < space.sites[site].options.size(); ++i)
        own.emplace_back(space.time_ns(site, i), i);
      std::ranges::sort(own);
      combinations *= static_cast<double>(own.size());
    }
    extend(0, 0);
  }

  double least_ns = HUGE_VAL;
  double combinations = 1;

 private:
  double conversions_ns(std::size_t site) {
    double sum = 0;
    for (const Link& link : space_.links) {
      if (link.consumer != site) continue;
      const std::size_t before = link.producer == kNone ? 0 : choice_[link.producer];
      if (const auto ends = space_.conversion_at(link, before, choice_[site])) {
        Timing& conversion = space_.conversion(link.spec, ends->first, ends->second);
        space_.prepare(conversion);
        space_.timings.simulate({&conversion});
      }
      sum += space_.time_ns(link, before, choice_[site]);
    }
    return sum;
  }

  void extend(std::size_t site, double time_ns) {
    if (site == choice_.size()) {
      if (ledger_.fits(choice_, {})) least_ns = time_ns;
      return;
    }
    double rest_ns = 0;
    for (std::size_t later = site + 1; later < choice_.size(); ++later)
      rest_ns += ranked_[later][0].first;
    const auto has_room = [&](const Moment& moment) {
      return ledger_.slack_bytes(moment, [&](std::size_t own) { return choice_[own]; }) >= 0;
    };
    for (const auto& [own_ns, option] : ranked_[site]) {
      if (time_ns + own_ns + rest_ns >= least_ns) break;
      choice_[site] = option;
      if (!std::ranges::all_of(ledger_.moments, has_room)) continue;
      const double then_ns = time_ns + own_ns + conversions_ns(site);
      if (then_ns + rest_ns < least_ns) extend(site + 1, then_ns);
    }
    choice_[site] = kNone;
  }

  Space& space_;
  Ledger ledger_{space_};
  Choice choice_;
  std::vector<std::vector<std::pair<double, std::size_t>>> ranked_;
};

struct Outcome {
  double given_ns = 0;
  double searched_ns = 0;
  double least_ns = 0;
  double combinations = 0;
  bool fits = false;
};

/// `room_bytes` of each core's L1 are left for the chain.
inline Outcome compare(const Steps& run, std::int64_t room_bytes) {
  const std::optional<Op>& first = run.steps[0].op;
  const auto whole = first ? std::llround(first->data().device.constants.l1_op_bytes) : 0;
  Timings timings(by_device_ops(local_estimator(Model::fast, {})));
  Space space(run, {.reserved_l1_bytes = whole - room_bytes}, timings, {});
  Ledger ledger(space);
  const Choice choice = search(space, ledger, {});
  const double searched_ns = time_ns_of(space, choice);
  const Exhaustion all(space);
  return {space.total_ns, searched_ns, all.least_ns, all.combinations, ledger.fits(choice, {})};
}

}  // namespace npe::chains
