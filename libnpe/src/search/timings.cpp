#include "search/timings.hpp"

#include <numeric>

#include "ops/change.hpp"
#include "ops/lower.hpp"
#include "support/fields.hpp"
#include "support/parallel.hpp"

namespace npe::detail::search {
namespace {

std::string key_of(const ops::DeviceOp& op) { return op.call.content() + (op.has_run ? "r" : "n"); }

std::string family_of(const ops::DeviceOp& op, const Change& change) {
  std::string family = op.function + change.config_kind.value_or("");
  for (const char* key : {"mcast_in0", "transpose_mcast", "workers_per_bank", "workers",
                          "enable_act_double_buffer", "fuses_activation"})
    append_bytes(ops::config_value(change, key), family);
  // Its short steps wait for their multicasts, which no guess knows well.
  if (change.config_kind == "dram_sharded")
    append_bytes(ops::config_value(change, "in0_block_w"), family);
  const auto add = [&](const TensorSpec& spec) {
    append_bytes(spec.memory.is_l1, family);
    append_bytes(spec.memory.sharding, family);
  };
  std::ranges::for_each(op.inputs, add);
  add(op.output());
  return family;
}

// So no thread or worker is left with a long op at the end.
std::vector<Estimate> largest_first(const DeviceOpEstimator& estimator,
                                    const std::vector<npe::Op>& ops, bool may_be_rough) {
  std::vector<std::size_t> order(ops.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) {
    return ops[i].data().inputs[0].pages() + ops[i].data().output().pages();
  });
  std::vector<npe::Op> sorted;
  std::ranges::transform(order, std::back_inserter(sorted), [&](std::size_t i) { return ops[i]; });
  const std::vector<Estimate> given = estimator(sorted, may_be_rough);
  if (given.size() != ops.size()) throw InputError("`estimate` must give one estimate for each op");
  std::vector<Estimate> estimates(ops.size());
  for (std::size_t i = 0; i < order.size(); ++i) estimates[order[i]] = given[i];
  return estimates;
}

}  // namespace

DeviceOpEstimator local_estimator(Model model, const Control& control) {
  return [model, control](const std::vector<npe::Op>& batch, bool may_be_rough) {
    std::vector<Estimate> estimates(batch.size());
    run_parallel(batch.size(), control, [&](std::size_t i, const Control& own) {
      estimates[i] = may_be_rough ? npe::rough_estimate(batch[i], model, own)
                                  : npe::estimate(batch[i], {}, model, own);
    });
    return estimates;
  };
}

Simulator by_device_ops(DeviceOpEstimator estimator) {
  return [estimator = std::move(estimator)](const std::vector<Timing*>& batch, bool may_be_rough) {
    std::vector<npe::Op> distinct;
    std::map<std::string, std::size_t> places;
    std::vector<std::vector<std::size_t>> parts(batch.size());
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const std::optional<npe::Op>& op = batch[i]->op;
      for (const npe::Op& part : op ? op->device_ops() : std::vector<npe::Op>()) {
        const auto [place, is_new] = places.try_emplace(key_of(part.data()), distinct.size());
        if (is_new) distinct.push_back(part);
        parts[i].push_back(place->second);
      }
    }
    const std::vector<Estimate> estimates = largest_first(estimator, distinct, may_be_rough);
    std::vector<Estimate> sums(batch.size());
    for (std::size_t i = 0; i < batch.size(); ++i) {
      for (const std::size_t part : parts[i]) {
        if (estimates[part].refusal) sums[i].refusal = estimates[part].refusal;
        sums[i].is_rough |= estimates[part].is_rough;
        sums[i].time_ns += estimates[part].time_ns;
        sums[i].l1_bytes = std::max(sums[i].l1_bytes, estimates[part].l1_bytes);
      }
    }
    return sums;
  };
}

Guess Timings::remembered_guess(const ops::DeviceOp& op) {
  const std::string key = key_of(op);
  std::unique_lock held(mutex_);
  if (guesses_.contains(key)) return guesses_[key];
  const kernels::SpreadTraffic& traffic =
      traffic_.try_emplace({op.device.name, area(op.grid)}, op.device, op.grid).first->second;
  held.unlock();
  const Guess guess = guess_of(op, traffic);
  held.lock();
  return guesses_[key] = guess;
}

Timing* Timings::guessed(const npe::Op& op, const ops::Candidate& candidate,
                         bool may_be_unchecked) {
  Timing made{.change = candidate.change};
  std::string key;
  try {
    const ops::DeviceOp& after = made.op.emplace(ops::changed_op(op, candidate.change)).data();
    if (after.beyond_device != op.data().beyond_device && !after.beyond_device.empty())
      return nullptr;
    made.family = family_of(after, candidate.change);
    const std::vector<npe::Op> parts = made.op->device_ops();
    for (const npe::Op& part : parts) {
      const ops::DeviceOp& own = part.data();
      const Guess guess = candidate.likely_cycles > 0 && &part == parts.data()
                              ? Guess{candidate.likely_cycles, candidate.buffer_bytes}
                              : remembered_guess(own);
      if (guess.is_unchecked && !may_be_unchecked) return nullptr;
      made.device_ops += own.pinned().content();
      made.guess_ns += guess.cycles / own.device.constants.clock_ghz;
      made.stages.push_back({&part == &parts.back() ? 0 : own.output().l1_bytes(area(own.grid)),
                             guess.buffer_bytes, own.function == "move"});
    }
    key = key_of(after) + key_of(op.data());
  } catch (const InputError&) {
    return nullptr;
  }
  // Two changes may give one call, and which of them a thread has first must not matter.
  append_bytes(candidate.change.memories.size(), key);
  for (const auto& [name, value] : candidate.change.config) key += fmt::format("{}{}", name, value);
  for (const auto& [name, text] : candidate.change.memories) key += name + text;
  const std::scoped_lock held(mutex_);
  return &timings_.try_emplace(key, std::move(made)).first->second;
}

Timing& Timings::of(const npe::Op& op) {
  const std::scoped_lock held(mutex_);
  Timing& timing = timings_[key_of(op.data())];
  if (!timing.op) timing.op = op;
  return timing;
}

void Timings::simulate(std::vector<Timing*> batch, bool may_be_rough) {
  std::set<const Timing*> seen;
  std::erase_if(batch, [&](const Timing* one) {
    return (!one->is_open() && (may_be_rough || !one->is_rough)) || !seen.insert(one).second;
  });
  if (batch.empty()) return;
  const std::vector<Estimate> estimates = simulator_(batch, may_be_rough);
  for (std::size_t i = 0; i < batch.size(); ++i) {
    Timing& timing = *batch[i];
    timing.is_refused = estimates[i].refusal.has_value();
    timing.is_rough = estimates[i].is_rough;
    timing.time_ns.reset();
    if (timing.is_refused) continue;
    timing.time_ns = estimates[i].time_ns;
    if (const std::optional<npe::Op>& op = timing.op; op && timing.stages.empty())
      timing.stages = {
          {0, std::max<std::int64_t>(0, estimates[i].l1_bytes - op->data().l1_tensor_bytes())}};
  }
}

}  // namespace npe::detail::search
