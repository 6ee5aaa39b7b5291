#include "ops/lower.hpp"

#include <fmt/format.h>

#include "ops/op_writer.hpp"

namespace npe::detail::ops {
namespace {

// An op that has no steady state gets this many times the usual work.
constexpr double kUnsettledWork = 3;

void write_model(OpWriter& writer) {
  switch (writer.op.family) {
    case Family::matmul:
      return write_matmul(writer);
    case Family::permute:
      return write_permute(writer);
    case Family::slice:
    case Family::concat:
      return write_slice_or_concat(writer);
    case Family::tilize:
      return write_tilize(writer);
    case Family::untilize:
      return write_untilize(writer);
    case Family::to_sharded:
      return write_to_sharded(writer);
    case Family::to_interleaved:
      return write_to_interleaved(writer);
    case Family::reshard:
      return write_reshard(writer);
    case Family::norm:
    case Family::softmax:
      return write_norm(writer);
    case Family::all_gather:
    case Family::reduce_scatter:
      return write_collective(writer);
    default:
      return write_elementwise(writer);
  }
}

// About the time that simulating takes, which follows the steps and the bytes.
double work_of(const program::Program& program) {
  constexpr double kStepWork = 0.05;
  constexpr double kTransferWork = 0.3;
  constexpr double kBytesPerWork = 2048 / (1 - kTransferWork);
  double work = 0;
  for (const program::Processor& processor : program.processors) {
    for (const program::Step& step : processor.steps) {
      const auto* transfer = step.as<program::Transfer>();
      work += transfer != nullptr
                  ? kTransferWork + (static_cast<double>(transfer->bytes) / kBytesPerWork)
                  : kStepWork;
    }
  }
  return work;
}

struct SamplePlan {
  double weight = 1;
  Rounds limit;
  bool keeps_output = true;
};

// In a steady state, time is linear in the outer rounds, and a round's is linear in the inner ones.
// `affordable` counts inner rounds, over all samples.
std::vector<SamplePlan> plan_samples(Rounds all, double affordable) {
  const auto [outer, inner] = all;
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  // With fewer rounds, the chaos of congestion would show.
  constexpr double kFewestRounds = 24;
  affordable = std::max(affordable, kFewestRounds);
  if (real(outer) * real(inner) <= 2 * affordable) return {{}};

  if (3 * real(inner) <= affordable) {
    const auto budget = static_cast<std::int64_t>(affordable / real(inner));
    const std::int64_t shorter = std::max<std::int64_t>(1, budget / 8);
    const std::int64_t longer = budget - shorter;
    const double beyond = real(outer - shorter) / real(longer - shorter);
    return {{beyond, {longer, inner}}, {1 - beyond, {shorter, inner}}};
  }
  // The inner loop is timed without the output, whose burst of writes varies from run to run.
  const bool cuts_outer = outer > 1;
  const auto shorter = static_cast<std::int64_t>(affordable / 8);
  const std::int64_t longer = std::min(inner, (cuts_outer ? 4 : 7) * shorter);
  const double beyond = real(outer) * real(inner - shorter) / real(longer - shorter);
  std::vector<SamplePlan> plans{{2 - real(outer), {1, shorter}},
                                {beyond, {1, longer}, false},
                                {-beyond, {1, shorter}, false}};
  if (cuts_outer) plans.insert(plans.begin(), {real(outer - 1), {2, shorter}});
  return plans;
}

}  // namespace

std::int64_t l1_tensor_bytes(const Op& op) {
  std::int64_t bytes = op.function == "move" ? 0 : op.output.l1_bytes(area(op.grid));
  for (const Tensor& input : op.inputs) bytes += input.l1_bytes(area(op.grid));
  return bytes;
}

LoweredOp lower(const Op& op, const program::KernelCosts& costs, double work) {
  // Two inner rounds, since the first alone may lack most of the work.
  OpWriter probe(op, costs, {1, 2});
  write_model(probe);
  const Rounds all = probe.all_rounds;
  const double round_work = work_of(probe.assembler.finish()) / (all.inner > 1 ? 2 : 1);
  LoweredOp lowered{{}, probe.buffer_bytes, l1_tensor_bytes(op), {}, {}};

  const double affordable = (probe.settles ? 1 : kUnsettledWork) * work / std::max(1.0, round_work);
  const auto plans = op.extrapolates ? plan_samples(all, affordable) : std::vector<SamplePlan>(1);
  double sampled_rounds = 0;
  for (const auto& [weight, limit, keeps_output] : plans) {
    OpWriter writer(op, costs, limit);
    writer.keeps_output = keeps_output;
    write_model(writer);
    lowered.samples.push_back({weight, writer.assembler.finish()});
    lowered.costs_used.merge(writer.cost.used);
    sampled_rounds += static_cast<double>(limit.outer) * static_cast<double>(limit.inner);
  }
  if (plans.size() > 1) {
    lowered.warnings.add("extrapolated", [&] {
      return fmt::format(
          "{} of the {} rounds of its loops were simulated, and the rest follow from their steady "
          "state. Timelines and lists of transfers show only one sample{}",
          sampled_rounds, all.outer * all.inner,
          probe.settles
              ? ""
              : ". Its cores crowd on a few banks at first, so it may be up to a quarter faster");
    });
  }
  const std::string unmeasured = op.has_unmeasured_function
                                     ? "this function, so it has the cost of a like one"
                                     : probe.unmeasured_part;
  if (!unmeasured.empty()) {
    lowered.warnings.add("model-unchecked", [&] {
      return fmt::format("the model has had no measurement of {}; take its time as an estimate",
                         unmeasured);
    });
  }
  return lowered;
}

void check_model(const Op& op, const program::KernelCosts& costs) {
  OpWriter probe(op, costs, {1, 1});
  write_model(probe);
}

void check_l1_budget(const Op& op, const LoweredOp& lowered) {
  const auto budget = static_cast<std::int64_t>(op.device.constants.l1_op_bytes);
  const std::int64_t bytes = lowered.buffer_bytes + lowered.tensor_bytes;
  if (bytes <= budget) return;
  throw InputError(fmt::format(
      "the op needs {} bytes of a core's L1 ({} for circular buffers and {} for tensors), and {} "
      "has {}",
      bytes, lowered.buffer_bytes, lowered.tensor_bytes, op.device.name, budget));
}

}  // namespace npe::detail::ops
