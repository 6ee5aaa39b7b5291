#include "search/estimate.hpp"

#include "ops/change.hpp"
#include "ops/op.hpp"
#include "run/loaded_op.hpp"
#include "search/port.hpp"
#include "support/disk_cache.hpp"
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

std::string estimate_key(const Op& op, Model model, bool may_be_rough) {
  return fmt::format("estimate {} {} {}", static_cast<int>(model), may_be_rough,
                     detail::search::identity_of(op));
}

Estimate kept_in_memory(const Op& op, const std::string& key, const Estimate& estimate) {
  const detail::kernels::Target& target = op.target().data();
  const std::scoped_lock held(target.mutex);
  if (target.estimates.size() >= kMostRememberedEstimates) target.estimates.clear();
  return target.estimates[key] = estimate;
}

// A rough estimate never stands for an exact one, nor the other way round, so that no result
// depends on what was asked before.
Estimate remembered_estimate(const Op& op, bool may_be_rough, Model model, const Control& control) {
  const detail::kernels::Target& target = op.target().data();
  const std::string key = estimate_key(op, model, may_be_rough);
  if (const std::scoped_lock held(target.mutex); target.estimates.contains(key))
    return target.estimates[key];
  if (const auto stored = detail::load_value<Estimate>(key))
    return kept_in_memory(op, key, *stored);
  Estimate made;
  try {
    made = detail::search::estimate_of(lower(op), may_be_rough, model, control);
  } catch (const InputError& error) {
    return kept_in_memory(op, key, refusal_for(error));
  }
  detail::store_value(key, made);
  if (may_be_rough && !made.is_rough) kept_in_memory(op, estimate_key(op, model, false), made);
  return kept_in_memory(op, key, made);
}

}  // namespace

namespace detail::search {

std::string identity_of(const npe::Op& op) {
  const kernels::Target& target = op.target().data();
  const std::scoped_lock held(target.mutex);
  if (target.digest.empty()) {
    const device::Device& device = target.device.data();
    std::string bytes =
        fmt::format("{} {} {} {} {}", target.release, device.name, device.assumptions,
                    fmt::join(device.retired_constants, " "), target.device.config());
    append_bytes(target.costs.cycles, bytes);
    append_bytes(target.constants, bytes);
    target.digest = digest_of(bytes);
  }
  return fmt::format("{}{:d}{:d}{}", target.digest, op.data().has_run, op.data().is_unrolled,
                     op.data().call.content());
}

Estimate estimate_of(const npe::Program& program, bool may_be_rough, Model model,
                     const Control& control) {
  const run::LoadedOp& loaded = program.data();
  if (!loaded.call) throw InputError("only a ttnn op has an estimate");
  const ops::DeviceOp& op = loaded.call->data();
  const std::optional<Cycle> rough =
      may_be_rough ? loaded.rough_cycles(model, control) : std::nullopt;
  const Cycle cycles =
      rough ? *rough : simulate(program, {model, false}, control).predicted_cycles();
  const double time_ns = static_cast<double>(cycles) / op.device.constants.clock_ghz;
  return {{}, cycles, time_ns, op.range_around(time_ns), loaded.l1_bytes, rough.has_value()};
}

void remember_estimate(const npe::Run& run) {
  const std::optional<npe::Op> op = run.program().op();
  if (!op) return;
  const std::string key = estimate_key(*op, run.data().model, false);
  store_value(key,
              kept_in_memory(*op, key, estimate_of(run.program(), false, run.data().model, {})));
}

}  // namespace detail::search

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
  return remembered_estimate(changed, false, model, control);
}

Estimate rough_estimate(const Op& op, Model model, const Control& control) {
  return remembered_estimate(op, true, model, control);
}

}  // namespace npe
