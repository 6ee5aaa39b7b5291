#include "findings/bottleneck.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace npe::detail {
namespace {

// A resource this busy leaves little to gain elsewhere.
constexpr double kSaturatedPct = 70;
// Unless the processors hardly wait for it, in which case it must be full.
constexpr double kFullPct = 90;

Bottleneck busiest_resource(const Run& run, const OpResult& result) {
  Bottleneck busiest{"latency", "", std::nullopt};
  double best_score = 0;
  const auto consider = [&](const char* kind, const std::string& where, double util_pct,
                            double weight) {
    if (util_pct * weight <= best_score) return;
    best_score = util_pct * weight;
    busiest = {kind, where, util_pct};
  };
  const Constants& constants = run.device().constants;
  for (const DramChannelResult& channel : result.dram_channels) {
    const std::string chip = result.chips.size() > 1 ? fmt::format("chip {} ", channel.device) : "";
    consider("dram", fmt::format("{}DRAM channel {}", chip, channel.channel), channel.util_pct,
             constants.dram_peak_bytes_per_cycle / constants.dram_bytes_per_cycle);
  }
  for (const EthernetResult& link : result.ethernet_links) {
    consider("ethernet", link.name, link.util_pct, 1);
  }
  for (const LinkResult& port : result.nius)
    consider("endpoint", port.name, port.util_pct, kPortHandicap);
  for (const LinkResult& link : result.links)
    consider("link", link.name, link.util_pct, kLinkHandicap);
  return busiest;
}

// Time spent waiting for another processor is that processor's doing, so follow the one that was
// held up least by semaphores and queues.
std::size_t busiest_processor(const Run& run) {
  const auto& processors = run.outcome.processors;
  const auto own_time = [](const ProcessorOutcome& outcome) {
    return outcome.end - outcome.semaphore_cycles;
  };
  return static_cast<std::size_t>(std::ranges::max_element(processors, {}, own_time) -
                                  processors.begin());
}

}  // namespace

std::size_t who_computes(const Run& run, std::size_t processor) {
  const auto& processors = run.program.processors;
  std::size_t chosen = processor;
  Cycle most_cycles = run.outcome.processors[processor].time.computing_cycles * 3 / 4;
  for (std::size_t i = 0; i < processors.size(); ++i) {
    const bool is_engine =
        processors[i].tile == processors[processor].tile && processors[i].name.starts_with("TRISC");
    if (!is_engine || run.outcome.processors[i].time.computing_cycles <= most_cycles) continue;
    most_cycles = run.outcome.processors[i].time.computing_cycles;
    chosen = i;
  }
  return processors[processor].measured_end ? chosen : processor;
}

Bottleneck find_bottleneck(const Run& run, const OpResult& result) {
  if (result.processors.empty() || result.predicted_cycles == 0)
    return {"compute", "", std::nullopt};
  Bottleneck resource = busiest_resource(run, result);

  const std::size_t index = busiest_processor(run);
  const ProcessorResult& processor = result.processors[index];
  const Cycle semaphore_cycles = run.outcome.processors[index].semaphore_cycles;
  const bool alone = result.processors.size() == 1;
  // Where even it mostly waits on others, the signals' own travel is what takes the time.
  const Cycle waiting = processor.time.waiting_cycles -
                        (2 * semaphore_cycles > processor.predicted_end ? 0 : semaphore_cycles) +
                        (alone ? result.predicted_cycles - processor.predicted_end : 0);
  const bool hardly_waits =
      10 * (waiting + result.predicted_cycles - processor.predicted_end) < result.predicted_cycles;
  if (resource.util_pct.value_or(0) >= (hardly_waits ? kFullPct : kSaturatedPct)) return resource;
  const std::string where = run.processor_name(index);

  const Cycle delay =
      std::accumulate(run.outcome.delays.begin(), run.outcome.delays.end(), Cycle{0});
  const bool queues = delay > run.outcome.idle_transfer_cycles;
  const bool congested = 3 * result.congestion_free_cycles < 2 * result.predicted_cycles;
  const TimeSplit& time = processor.time;
  if (congested) return resource;
  if (waiting < std::max(time.issuing_cycles, time.computing_cycles)) {
    if (time.issuing_cycles > time.computing_cycles) return {"issue", where, std::nullopt};
    return {"compute", run.processor_name(who_computes(run, index)), std::nullopt};
  }
  return queues ? resource : Bottleneck{"latency", where, std::nullopt};
}

}  // namespace npe::detail
