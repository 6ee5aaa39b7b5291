#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <span>
#include <utility>

#include "npe/result.hpp"
#include "support/parallel.hpp"
#include "writers/names.hpp"

namespace npe {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kSchemaVersion = 1;

double rounded(double value) { return std::round(value * 1e4) / 1e4; }

// An ordered object copies its members whenever it grows.
Json object_with_room(std::size_t members) {
  Json::object_t object;
  object.reserve(members);
  return object;
}

Json json(double value) { return rounded(value); }
Json json(bool value) { return value; }
Json json(std::int64_t value) { return value; }
Json json(std::uint64_t value) { return value; }
Json json(const std::string& value) { return value; }

Json json(const DelaySummary& delay) {
  return {{"mean_cycles", rounded(delay.mean_cycles)},
          {"median_cycles", delay.median_cycles},
          {"p99_cycles", delay.p99_cycles},
          {"max_cycles", delay.max_cycles}};
}

template <class Value>
Json json(const std::optional<Value>& value) {
  return value ? json(*value) : Json();
}

Json json(const std::array<NocUsage, 2>& nocs) {
  Json rows;
  for (const NocUsage& usage : nocs) {
    rows.push_back({{"noc", rows.size()},
                    {"link_util_pct", rounded(usage.link_util_pct)},
                    {"link_demand_pct", rounded(usage.link_demand_pct)},
                    {"max_link_util_pct", rounded(usage.max_link_util_pct)},
                    {"multicast_link_util_pct", rounded(usage.multicast_link_util_pct)},
                    {"niu_util_pct", rounded(usage.niu_util_pct)},
                    {"niu_demand_pct", rounded(usage.niu_demand_pct)}});
  }
  return rows;
}

Json with_times(Json row, const TimeSplit& time) {
  row["issuing_cycles"] = time.issuing_cycles;
  row["waiting_cycles"] = time.waiting_cycles;
  row["computing_cycles"] = time.computing_cycles;
  return row;
}

// Assigning by key is several times faster than nested braces, and these rows are the many.
Json json(const LinkResult& link) {
  Json row = object_with_room(9);
  row["name"] = link.name;
  row["device"] = link.device;
  row["x"] = link.tile.x;
  row["y"] = link.tile.y;
  row["noc"] = static_cast<int>(link.noc);
  row["port"] = link.port;
  row["util_pct"] = rounded(link.util_pct);
  row["demand_pct"] = rounded(link.demand_pct);
  row["contended_cycles"] = link.contended_cycles;
  return row;
}

Json json(const ProcessorResult& processor) {
  Json row = object_with_room(12);
  row["device"] = processor.device;
  row["x"] = processor.tile.x;
  row["y"] = processor.tile.y;
  row["proc"] = processor.proc;
  row["start"] = processor.start;
  row["measured_end"] = json(processor.measured_end);
  row["predicted_end"] = processor.predicted_end;
  row["transfers"] = processor.transfers;
  row["bytes"] = processor.bytes;
  return with_times(std::move(row), processor.time);
}

Json json(const DramChannelResult& channel) {
  return {{"device", channel.device},
          {"channel", channel.channel},
          {"controller", channel.controller},
          {"read_bytes", channel.read_bytes},
          {"written_bytes", channel.written_bytes},
          {"util_pct", rounded(channel.util_pct)},
          {"demand_pct", rounded(channel.demand_pct)}};
}

Json json(const EthernetResult& link) {
  return {{"name", link.name},
          {"device", link.device},
          {"x", link.tile.x},
          {"y", link.tile.y},
          {"to_device", link.to_device},
          {"to_x", link.to_tile.x},
          {"to_y", link.to_tile.y},
          {"packets", link.packets},
          {"bytes", link.bytes},
          {"util_pct", rounded(link.util_pct)},
          {"contended_cycles", link.contended_cycles}};
}

Json json(const ZoneResult& zone) {
  return with_times({{"name", zone.name},
                     {"count", zone.count},
                     {"measured_cycles", json(zone.measured_cycles)},
                     {"predicted_cycles", zone.predicted_cycles}},
                    zone.time);
}

Json json(const ChipResult& chip) {
  return {{"device", chip.device},
          {"first_timestamp", json(chip.first_timestamp)},
          {"start", chip.start},
          {"measured_cycles", json(chip.measured_cycles)},
          {"predicted_cycles", chip.predicted_cycles},
          {"congestion_free_cycles", chip.congestion_free_cycles},
          {"active_cycles", chip.active_cycles},
          {"dram_bytes", chip.dram_bytes},
          {"dram_util_pct", json(chip.dram_util_pct)},
          {"nocs", json(chip.nocs)}};
}

Json json(const Advice& advice) {
  return {{"text", advice.text},
          {"flags", advice.flags},
          {"predicted_cycles", advice.predicted_cycles},
          {"speedup", rounded(advice.speedup)},
          {"is_lower_bound", advice.is_lower_bound}};
}

Json json(const PathShare& share) {
  return {{"kind", share.kind}, {"where", share.where}, {"cycles", share.cycles}};
}
Json json(const SizeCount& size) { return {{"bytes", size.bytes}, {"count", size.count}}; }
Json json(const Warning& warning) { return {{"code", warning.code}, {"message", warning.message}}; }
Json json(const OpError& error) { return {{"file", error.file}, {"message", error.message}}; }

template <class Row>
Json list(const std::vector<Row>& rows, std::size_t most = SIZE_MAX) {
  Json all = Json::array();
  for (const Row& row : std::span(rows).first(std::min(most, rows.size())))
    all.push_back(json(row));
  return all;
}

Json findings_json(const Findings& findings) {
  return {{"start", json(findings.start)},   {"end", json(findings.end)},
          {"zone", json(findings.zone)},     {"critical_path", list(findings.critical_path)},
          {"advice", list(findings.advice)}, {"changes_tried", findings.changes_tried}};
}

Json json(const OpResult& op, std::size_t most_links) {
  Json row{{"name", op.name},
           {"id", json(op.id)},
           {"metal_trace_id", json(op.metal_trace_id)},
           {"device", op.device},
           {"clock_ghz", op.clock_ghz},
           {"grid_width", op.grid_width},
           {"grid_height", op.grid_height},
           {"model", detail::name_of(op.model)},
           {"waits", op.waits},
           {"measured_cycles", json(op.measured_cycles)},
           {"predicted_cycles", op.predicted_cycles},
           {"congestion_free_cycles", op.congestion_free_cycles},
           {"congestion_impact_pct", json(op.congestion_impact_pct)},
           {"simulated_cycles", op.simulated_cycles},
           {"kept_cycles", op.kept_cycles},
           {"dram_util_pct", json(op.dram_util_pct)},
           {"bottleneck",
            {{"kind", op.bottleneck.kind},
             {"where", op.bottleneck.where},
             {"util_pct", json(op.bottleneck.util_pct)}}},
           {"transfer_count", op.transfer_count},
           {"transfer_bytes", op.transfer_bytes},
           {"transfer_sizes", list(op.transfer_sizes)},
           {"transfer_delay", json(op.transfer_delay)},
           {"files", list(op.files)},
           {"timeline_file", json(op.timeline_file)},
           {"warnings", list(op.warnings)},
           {"nocs", json(op.nocs)}};
  row["baseline_cycles"] = json(op.baseline_cycles);
  row["gain_is_lower_bound"] = json(op.gain_is_lower_bound);
  row["findings"] = op.findings ? findings_json(*op.findings) : Json();
  row["chips"] = list(op.chips);
  row["lists_all_links"] = most_links >= std::max(op.links.size(), op.nius.size());
  row["links"] = list(op.links, most_links);
  row["nius"] = list(op.nius, most_links);
  row["dram_channels"] = list(op.dram_channels);
  row["ethernet_links"] = list(op.ethernet_links);
  row["zones"] = list(op.zones);
  row["processors"] = list(op.processors);
  return row;
}

// File names need not be UTF-8, but JSON must.
std::string dump(const Json& value) {
  return value.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace

// One op to a line, so that no tree of a whole model is ever built.
std::string to_json(const Analysis& analysis, std::size_t most_links, int jobs) {
  std::vector<std::string> lines(analysis.ops.size());
  detail::run_parallel(lines.size(), jobs, [&](std::size_t i, const std::stop_token& /*stop*/) {
    lines[i] = dump(json(analysis.ops[i], most_links));
  });
  std::string text = "{\"schema_version\":" + std::to_string(kSchemaVersion) + ",\"ops\":[";
  for (std::string& line : lines) {
    text += &line == lines.data() ? "\n" : ",\n";
    text += std::exchange(line, {});
  }
  return text + "\n],\"errors\":" + dump(list(analysis.errors)) + "}\n";
}

}  // namespace npe
