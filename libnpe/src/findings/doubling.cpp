#include "findings/doubling.hpp"

#include "findings/verdict.hpp"
#include "support/parallel.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::findings {
namespace {

double median_end(const engine::Outcome& outcome) {
  const std::vector<engine::Draw>& draws = outcome.draws;
  return static_cast<double>(1 + (draws.empty() ? outcome.end : draws[draws.size() / 2].end));
}

void halve(std::initializer_list<double*> times) {
  for (double* cycles : times) *cycles /= 2;
}

// A processor's first step holds its late start, which its timer leaves out.
void halve_steps(Cause cause, program::Program& program) {
  for (program::Processor& processor : program.processors) {
    for (program::Step& step : processor.steps) {
      if (cause == Cause::issue) step.call_cycles /= 2;
      if (cause == Cause::compute && &step != processor.steps.data()) step.compute_cycles /= 2;
    }
  }
}

void double_speed(const Suspect& suspect, program::Program& program) {
  device::Constants& chip = program.system.device.constants;
  switch (suspect.cause) {
    case Cause::link:
    case Cause::endpoint:
      return chip.set({{"flit_bytes", 2 * chip.flit_bytes}});
    case Cause::dram:
      return chip.set({{"dram_bytes_per_cycle", 2 * chip.dram_bytes_per_cycle}});
    case Cause::ethernet:
      if (!suspect.named.where.starts_with(kRoutersOf))
        return chip.set({{"ethernet_bytes_per_cycle", 2 * chip.ethernet_bytes_per_cycle}});
      return halve({&chip.fabric_send_cycles, &chip.fabric_receive_cycles,
                    &chip.fabric_deliver_cycles, &chip.fabric_forward_cycles,
                    &chip.fabric_ring_cycles, &chip.fabric_2d_cycles, &chip.fabric_credit_cycles});
    case Cause::latency:
      return chip.set({{"hop_cycles", std::ceil(chip.hop_cycles / 2)},
                       {"niu_cycles", std::ceil(chip.niu_cycles / 2)},
                       {"l1_read_cycles", chip.l1_read_cycles / 2},
                       {"l1_write_cycles", chip.l1_write_cycles / 2},
                       {"dram_read_cycles", chip.dram_read_cycles / 2},
                       {"dram_write_cycles", chip.dram_write_cycles / 2},
                       {"ethernet_latency_cycles", chip.ethernet_latency_cycles / 2}});
    default:
      return halve_steps(suspect.cause, program);
  }
}

}  // namespace

Bottleneck verdict_by_doubling(const run::Run& run,
                               const std::function<double(const engine::Outcome&)>& time_of,
                               const Control& control) {
  const Verdict verdict = find_verdict(run);
  std::vector<Suspect> suspects;
  for (const Suspect& one : verdict.suspects) {
    const auto is_alike = [&](const Suspect& known) { return are_alike(known.cause, one.cause); };
    if (std::ranges::none_of(suspects, is_alike)) suspects.push_back(one);
  }
  if (suspects.empty()) return verdict.bottleneck;
  const auto speedup_of = [&](std::initializer_list<std::size_t> doubled) {
    program::Program program = run.program;
    for (const std::size_t i : doubled) double_speed(suspects[i], program);
    const engine::Outcome faster =
        engine::simulate(program, {.model = run.outcome.model,
                                   .count_traffic = false,
                                   .draws_again = true,
                                   .threads = thread_count(control.jobs),
                                   .on_progress = [&](Cycle /*now*/) { control.report(1); }});
    return std::min(time_of(run.outcome) / time_of(faster),
                    median_end(run.outcome) / median_end(faster));
  };
  // The one that gains most, from `first` on.
  const auto best_of = [&](std::size_t first, const auto& speedup_with) {
    const Suspect* best = nullptr;
    double most = threshold::kBindingSpeedup;
    for (std::size_t i = first; i < suspects.size() && most < threshold::kPlainSpeedup; ++i) {
      const double speedup = speedup_with(i);
      if (speedup <= most) continue;
      most = speedup;
      best = &suspects[i];
    }
    return best;
  };
  const Suspect* alone = best_of(0, [&](std::size_t i) { return speedup_of({i}); });
  Bottleneck found = alone ? alone->named : suspects.front().named;
  found.binds_alone = alone != nullptr;
  if (alone) return found;
  const Suspect* second = best_of(1, [&](std::size_t i) { return speedup_of({0, i}); });
  return second ? together(found, *second) : found;
}

}  // namespace npe::detail::findings
