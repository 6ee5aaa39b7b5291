#include <algorithm>
#include <map>
#include <numeric>

#include "program/step_cursor.hpp"
#include "run/run.hpp"

namespace npe::detail::run {
namespace {

template <class Part, class Whole>
double percent(Part part, Whole whole) {
  return whole > 0 ? 100 * static_cast<double>(part) / static_cast<double>(whole) : 0;
}

// Without contention, or over a measured time that is too short, more is asked of a resource than
// it has. That excess is demand, not use.
template <class Part, class Whole>
double percent_used(Part part, Whole whole) {
  return std::min(100.0, percent(part, whole));
}

NocUsages unused_nocs(const device::Device& device) {
  NocUsages nocs;
  nocs.resize(device.noc_count);
  for (std::size_t i = 0; i < nocs.size(); ++i) nocs[i].noc = device::kAllNocs[i];
  return nocs;
}

// The span of each chip's own run, which is what its utilisations are measured over.
void add_chips(const Run& run, OpResult& result) {
  const program::Program& program = run.program;
  const reconstruct::Evidence& evidence = run.evidence;
  for (std::size_t index = 0; index < program.chips.size(); ++index) {
    std::optional<Cycle> start;
    Cycle measured_start = device::kMaxCycles;
    std::optional<Cycle> measured_end;
    for (std::size_t i = 0; i < program.processors.size(); ++i) {
      const program::Processor& processor = program.processors[i];
      if (run.device().chip_index(processor.tile) != index) continue;
      start = std::min(start.value_or(processor.start), processor.start);
      measured_start =
          std::min(measured_start, processor.start + evidence.of(i).later_start_cycles);
      measured_end = std::max(measured_end, evidence.of(i).measured_end);
    }
    ChipResult& chip = result.chips.emplace_back();
    chip.device = program.chips[index];
    if (evidence.first_timestamps.contains(chip.device))
      chip.first_timestamp = evidence.first_timestamps.at(chip.device);
    // Without recorded times, a chip's span begins at cycle 0.
    chip.start = measured_end ? start.value_or(0) : 0;
    if (measured_end) chip.measured_cycles = *measured_end - measured_start;
    if (program.chips.size() == 1) chip.measured_cycles = evidence.measured_cycles;
    chip.active_cycles = evidence.padded(run.outcome.chips[index].end) - chip.start;
    chip.predicted_cycles = evidence.padded(run.outcome.chips[index].own_end) - chip.start;
    chip.nocs = unused_nocs(run.device());
  }
}

struct LinkUse {
  device::LinkId id = 0;
  double util_pct = 0;
  double demand_pct = 0;
};

void add_usage(const LinkUse& link, double multicast_pct, const device::Device& device,
               NocUsage& usage) {
  if (device::is_niu(link.id)) {
    usage.niu_util_pct += link.util_pct / (2.0 * device.tile_count());
    usage.niu_demand_pct += link.demand_pct / (2.0 * device.tile_count());
  } else {
    usage.link_util_pct += link.util_pct / device::links_per_noc(device);
    usage.link_demand_pct += link.demand_pct / device::links_per_noc(device);
    usage.multicast_link_util_pct += multicast_pct / device::links_per_noc(device);
    usage.max_link_util_pct = std::max(usage.max_link_util_pct, link.util_pct);
  }
}

// Naming a link costs more than all else that is done with it, so only the listed ones get names.
void list_links(const Run& run, std::vector<LinkUse> used, std::size_t most_links,
                OpResult& result) {
  const auto is_busier = [](const LinkUse& one, const LinkUse& other) {
    return std::tie(other.util_pct, one.id) < std::tie(one.util_pct, other.id);
  };
  const auto first_niu = std::ranges::partition(used, [](const LinkUse& one) {
                           return !device::is_niu(one.id);
                         }).begin();
  for (const std::span kind :
       {std::span(used.begin(), first_niu), std::span(first_niu, used.end())}) {
    const std::size_t count = std::min(kind.size(), most_links);
    std::ranges::partial_sort(kind, kind.begin() + static_cast<std::ptrdiff_t>(count), is_busier);
  }
  for (const auto& [id, util_pct, demand_pct] : used) {
    std::vector<LinkResult>& list = device::is_niu(id) ? result.nius : result.links;
    if (list.size() == most_links) {
      result.lists_all_links = false;
      continue;
    }
    list.push_back({run.link_name(id), run.chip_of(device::tile_of(id)),
                    run.device().coord(device::tile_of(id)), device::noc_of(id),
                    std::string(device::port_name(device::port_of(id))), util_pct, demand_pct,
                    run.outcome.links[id].contended_cycles});
  }
}

void add_links(const Run& run, std::size_t most_links, OpResult& result) {
  const device::Device& device = run.device();
  std::vector<LinkUse> used;
  used.reserve(run.outcome.links.size() / 2);
  for (device::LinkId id = 0; id < run.outcome.links.size(); ++id) {
    const engine::LinkCounters& counters = run.outcome.links[id];
    if (counters.flits == 0) continue;
    ChipResult& chip = result.chips[device.chip_index(device::tile_of(id))];
    used.push_back({id, percent_used(counters.flits, chip.active_cycles),
                    percent(counters.offered_flits, chip.active_cycles)});
    add_usage(used.back(), percent_used(counters.multicast_flits, chip.active_cycles), device,
              chip.nocs[device::index_of(device::noc_of(id))]);
  }
  list_links(run, std::move(used), most_links, result);
  result.nocs = unused_nocs(device);
  const auto chips = static_cast<double>(result.chips.size());
  for (const ChipResult& chip : result.chips) {
    for (std::size_t noc = 0; noc < chip.nocs.size(); ++noc) {
      NocUsage& all = result.nocs[noc];
      for (const auto mean :
           {&NocUsage::link_util_pct, &NocUsage::link_demand_pct, &NocUsage::niu_util_pct,
            &NocUsage::niu_demand_pct, &NocUsage::multicast_link_util_pct}) {
        all.*mean += chip.nocs[noc].*mean / chips;
      }
      all.max_link_util_pct = std::max(all.max_link_util_pct, chip.nocs[noc].max_link_util_pct);
    }
  }
}

// Without contention, or with writes that end in the queue, a bus may be given more than its time.
void split_time(const engine::DramTimes& times, Cycle cycles, double refresh_share,
                DramChannelResult& channel) {
  const double span =
      std::max(static_cast<double>(cycles), times.busy_cycles() / (1 - refresh_share));
  channel.reading_pct = percent(times.reading_cycles, span);
  channel.writing_pct = percent(times.writing_cycles, span);
  channel.turning_pct = percent(times.turning_cycles, span);
  channel.refreshing_pct = 100 * refresh_share;
  channel.idle_pct =
      std::max(0.0, (100 * (1 - refresh_share)) - percent(times.busy_cycles(), span));
}

void add_dram(const Run& run, OpResult& result) {
  const device::Device& device = run.device();
  const double channel_peak = device.constants.dram_peak_rate();
  const std::vector<int> banks = device.dram_banks();
  const auto util = [&](std::int64_t bytes, std::size_t chips,
                        Cycle cycles) -> std::optional<double> {
    if (banks.empty() || cycles == 0) return std::nullopt;
    return percent_used(bytes, channel_peak * static_cast<double>(banks.size() * chips) *
                                   static_cast<double>(cycles));
  };
  const auto span = [&](std::optional<Cycle> measured, Cycle predicted) {
    return run.evidence.predates_change ? predicted : measured.value_or(predicted);
  };
  const engine::ChannelCounters* counters = run.outcome.channels.data();
  std::int64_t all_bytes = 0;
  for (ChipResult& chip : result.chips) {
    const double capacity = channel_peak * static_cast<double>(chip.active_cycles);
    for (int channel = 0; channel < std::ssize(device.dram_channels); ++channel, ++counters) {
      const std::int64_t bytes = counters->read_bytes + counters->written_bytes;
      if (bytes == 0 && std::ranges::count(banks, channel) == 0) continue;
      chip.dram_bytes += bytes;
      DramChannelResult& row = result.dram_channels.emplace_back();
      row.device = chip.device;
      row.channel = channel;
      row.controller = device.dram_channels[channel].controller;
      row.read_bytes = counters->read_bytes;
      row.written_bytes = counters->written_bytes;
      row.util_pct = percent_used(bytes, capacity);
      row.demand_pct = percent(counters->offered_bytes, capacity);
      split_time(counters->times, chip.active_cycles, device.constants.dram_refresh_share(), row);
    }
    chip.dram_util_pct = util(chip.dram_bytes, 1, span(chip.measured_cycles, chip.active_cycles));
    all_bytes += chip.dram_bytes;
  }
  result.dram_util_pct =
      util(all_bytes, result.chips.size(), span(result.measured_cycles, result.predicted_cycles));
}

void add_ethernet(const Run& run, OpResult& result) {
  for (const auto& [tile, counters] : run.outcome.ethernet) {
    if (counters.packets == 0) continue;
    const Coord from = run.device().coord(tile);
    const Coord to = run.device().coord(counters.to);
    result.ethernet_links.push_back(
        {run.ethernet_name(tile), run.chip_of(tile), from, run.chip_of(counters.to), to,
         counters.packets, counters.bytes,
         percent_used(counters.busy_cycles, result.predicted_cycles), counters.contended_cycles,
         percent_used(run.outcome.router_cycles(tile), result.predicted_cycles)});
  }
  std::ranges::stable_sort(result.ethernet_links, std::greater(), &EthernetResult::util_pct);
}

void add_processors(const Run& run, OpResult& result) {
  std::map<std::int64_t, double> sizes;
  result.processors.reserve(run.program.processors.size());
  for (std::size_t i = 0; i < run.program.processors.size(); ++i) {
    const program::Processor& processor = run.program.processors[i];
    const engine::ProcessorOutcome& outcome = run.outcome.processors[i];
    ProcessorResult row{run.chip_of(processor.tile),
                        run.device().coord(processor.tile),
                        processor.name,
                        processor.start,
                        run.evidence.of(i).measured_end,
                        outcome.end,
                        0,
                        0,
                        outcome.time};
    double transfers = 0;
    double bytes = 0;
    run.for_each_sample([&](double weight, const Run& sample) {
      program::for_each_transfer(sample.program, sample.program.processors[i],
                                 [&](const program::Transfer& transfer) {
                                   transfers += weight;
                                   bytes += weight * static_cast<double>(transfer.bytes);
                                   sizes[transfer.bytes] += weight;
                                 });
    });
    row.transfers = std::max(0LL, std::llround(transfers));
    row.bytes = std::max(0LL, std::llround(bytes));
    result.transfer_count += row.transfers;
    result.transfer_bytes += row.bytes;
    result.processors.push_back(std::move(row));
  }
  for (const auto& [bytes, count] : sizes) {
    if (count > 0) result.transfer_sizes.push_back({bytes, std::llround(count)});
  }
}

// The op's time is that of the processor that ends last: its waits were simulated, as was any
// transfer that outlasts it, and the rest was given.
void add_time_origin(const Run& run, OpResult& result) {
  const auto last =
      std::ranges::max_element(result.processors, {}, &ProcessorResult::predicted_end);
  if (last == result.processors.end()) return;
  result.simulated_cycles = run.outcome.end - last->predicted_end + last->time.waiting_cycles;
  result.kept_cycles = result.predicted_cycles - result.simulated_cycles;
}

void add_zones(const Run& run, OpResult& result) {
  const std::vector<Cycle>& measured = run.evidence.zone_cycles;
  for (std::size_t i = 0; i < run.outcome.zones.size(); ++i) {
    const auto& [count, time] = run.outcome.zones[i];
    if (count == 0) continue;
    result.zones.push_back({run.program.zones[i].name, count,
                            measured.empty() ? std::nullopt : std::optional(measured[i]),
                            time.issuing_cycles + time.waiting_cycles + time.computing_cycles,
                            time});
  }
  std::ranges::sort(result.zones, [](const ZoneResult& a, const ZoneResult& b) {
    return std::tie(b.predicted_cycles, a.name) < std::tie(a.predicted_cycles, b.name);
  });
}

std::optional<DelaySummary> summarise(std::vector<Cycle> delays) {
  if (delays.empty()) return std::nullopt;
  const auto percentile = [&](std::ptrdiff_t rank) {
    const auto place = delays.begin() + (((std::ssize(delays) * rank) - 1) / 100);
    std::ranges::nth_element(delays, place);
    return *place;
  };
  const double sum = std::accumulate(
      delays.begin(), delays.end(), 0.0,
      [](double so_far, Cycle delay) { return so_far + static_cast<double>(delay); });
  return DelaySummary{sum / static_cast<double>(delays.size()), percentile(50), percentile(99),
                      std::ranges::max(delays)};
}

}  // namespace

void add_statistics(const Run& run, OpResult& result, std::size_t most_links) {
  result.device = run.device().name;
  result.clock_ghz = run.device().constants.clock_ghz;
  result.grid_width = run.device().width;
  result.grid_height = run.device().height;
  result.measured_cycles = run.evidence.measured_cycles;
  result.model = run.outcome.model;
  result.predicted_cycles = run.evidence.padded(run.outcome.end);
  add_chips(run, result);
  add_links(run, most_links, result);
  add_dram(run, result);
  add_ethernet(run, result);
  add_processors(run, result);
  add_time_origin(run, result);
  add_zones(run, result);
  result.transfer_delay = summarise(run.outcome.delays);
}

void add_congestion(const Run& run, const std::vector<engine::ChipOutcome>& free_ends,
                    OpResult& result) {
  Cycle& free_cycles = result.congestion_free_cycles;
  for (std::size_t i = 0; i < free_ends.size(); ++i) {
    ChipResult& chip = result.chips[i];
    chip.congestion_free_cycles = run.evidence.padded(free_ends[i].own_end) - chip.start;
    free_cycles = std::max(free_cycles, run.evidence.padded(free_ends[i].end));
  }
  if (result.model != Model::none)
    result.congestion_impact_pct =
        percent(result.predicted_cycles - free_cycles, result.predicted_cycles);
}

}  // namespace npe::detail::run
