#include "ops/change.hpp"
#include "ops/op.hpp"
#include "run/loaded_op.hpp"
#include "search/port.hpp"
#include "whatif/change.hpp"

namespace npe {
namespace {

// At about 400 bytes each.
constexpr std::size_t kMostRememberedEstimates = 100'000;

void check_as_call_change(const Change& change) {
  detail::whatif::check(change);
  if (change.drop || change.scale_bytes || change.merge || change.split || change.swap_noc ||
      change.noc || change.reads_in_flight || change.stagger_banks || change.both_nocs ||
      change.rotate_vcs || !change.moves.empty() || change.remap)
    throw InputError("an op has no transfers to change; apply that change to its program");
}

Estimate refusal_for(const InputError& error) { return {error.what()}; }

Estimate simulated_estimate(const Op& op, Model model, const Control& control) {
  try {
    const Program program = lower(op);
    const Cycle cycles = simulate(program, {model, false}, control).predicted_cycles();
    const double time_ns = static_cast<double>(cycles) / op.data().device.constants.clock_ghz;
    return {{}, cycles, time_ns, op.data().range_around(time_ns), program.data().l1_bytes};
  } catch (const InputError& error) {
    return refusal_for(error);
  }
}

}  // namespace

Op apply(const Op& op, const Change& change) {
  check_as_call_change(change);
  return detail::search::ported(op, change);
}

Estimate estimate(const Op& op, const std::vector<Change>& changes, Model model,
                  const Control& control) {
  std::ranges::for_each(changes, check_as_call_change);
  Op changed = op;
  try {
    for (const Change& change : changes) changed = detail::search::ported(changed, change);
  } catch (const InputError& error) {
    return refusal_for(error);
  }
  const detail::kernels::Target& target = changed.target().data();
  const std::string key = fmt::format("{}{}{}", static_cast<int>(model), changed.data().has_run,
                                      changed.data().call.content());
  if (const std::scoped_lock held(target.mutex); target.estimates.contains(key))
    return target.estimates[key];
  Estimate made = simulated_estimate(changed, model, control);
  const std::scoped_lock held(target.mutex);
  if (target.estimates.size() >= kMostRememberedEstimates) target.estimates.clear();
  return target.estimates[key] = std::move(made);
}

}  // namespace npe
