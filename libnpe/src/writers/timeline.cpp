#include "writers/timeline.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "npe/error.hpp"
#include "run/load_over_time.hpp"
#include "run/offered_load.hpp"
#include "support/fields.hpp"
#include "writers/names.hpp"
#include "writers/text_sink.hpp"
#include "writers/timeline_zones.hpp"

namespace npe::detail::writers {
namespace {

template <class Load>
double mean_of(const std::vector<Load>& nocs, double Load::* field) {
  double sum = 0;
  for (const Load& noc : nocs) sum += noc.*field;
  return sum / static_cast<double>(nocs.size());
}

using Legs = std::span<const engine::TransferRecord>;

struct Piece {
  std::int64_t first_step = 0;
  std::int64_t end_step = 0;
  std::int64_t index = -1;  // Negative for the whole timeline.
  std::int64_t count = 0;
};

class TimelineWriter {
 public:
  TimelineWriter(const run::Run& run, const TimelineOptions& options, Cycle step_cycles)
      : run_(run),
        device_(run.device()),
        records_(run.outcome),
        options_(options),
        step_cycles_(step_cycles),
        link_text_(run.outcome.links.size()) {
    run::add_statistics(run, result_);
    for (const auto& links : run.outcome.flow_links) flow_text_.push_back(describe_flow(links));
  }

  void write(TextSink& out, const Piece& piece, const Control& control) {
    const Cycle first = piece.first_step * step_cycles_;
    const Cycle last = piece.end_step * step_cycles_;
    write_header(out, piece);
    if (!options_.legacy) {
      out.put(",\n\"zones\":[");
      zone_paths_ = write_zones(out, run_, first, last);
      out.put("]");
    }
    out.put(",\n\"noc_transfers\":[");
    for (std::size_t id = 0; id < records_.transfers.size(); ++id) {
      const Legs legs = records_.transfers[id];
      const Cycle end = std::ranges::max(legs, {}, &engine::TransferRecord::data_end).data_end;
      if (legs.front().data_start >= last || end <= first) continue;
      control.report();
      out.next_item();
      write_transfer(out, id, end);
    }
    out.put("],\n\"timestep_data\":[");
    run::LoadOverTime loads(run_, step_cycles_);
    for (std::int64_t step = piece.first_step; step < piece.end_step; ++step) {
      control.report();
      loads.move_to(step);
      out.next_item();
      write_step(out, step, loads);
    }
    out.put("]}\n");
    out.commit();
  }

 private:
  struct FlowText {
    std::string source;
    std::string destinations;
    std::string links;
  };

  // The viewer's coordinates are chip, row, column.
  std::string place(device::TileId tile) const {
    const Coord at = device_.coord(tile);
    return options_.legacy ? fmt::format("{},{}", at.y, at.x)
                           : fmt::format("{},{},{}", run_.chip_of(tile), at.y, at.x);
  }

  // The link's row without its closing bracket, so that a value can follow.
  const std::string& link_text(device::LinkId link) {
    constexpr std::array kPorts{"IN", "OUT", "EAST", "SOUTH", "WEST", "NORTH"};
    std::string& text = link_text_[link];
    if (text.empty()) {
      text = fmt::format(R"([{},"NOC{}_{}")", place(device::tile_of(link)),
                         device::index_of(device::noc_of(link)),
                         kPorts[static_cast<std::size_t>(device::port_of(link))]);
    }
    return text;
  }

  FlowText describe_flow(const std::vector<device::LinkId>& links) {
    std::vector<std::string> destinations;
    std::vector<std::string_view> rows;
    for (const device::LinkId link : links) {
      rows.emplace_back(link_text(link));
      if (device::port_of(link) == device::Port::out)
        destinations.push_back(place(device::tile_of(link)));
    }
    return {fmt::format("[{}]", place(device::tile_of(links.front()))),
            fmt::format("[{}]", fmt::join(destinations, "],[")),
            fmt::format("[{}]]", fmt::join(rows, "],"))};
  }

  void write_header(TextSink& out, const Piece& piece) const {
    const auto& nocs = result_.nocs;
    const auto mean = [&](double NocUsage::* field) { return mean_of(nocs, field); };
    const run::OfferedLoad busiest =
        std::ranges::max(run::offered_loads(run_, step_cycles_), {},
                         [](const run::OfferedLoad& chip) { return chip.link_demand.peak_pct; });
    out.print(
        R"({{"common_info":{{"device_name":{0},"mesh_device":{0},"congestion_model_name":"{1}",)"
        R"("cycles_per_timestep":{2},"num_rows":{3},"num_cols":{4},"link_demand_unit":"{5}",)",
        json_string(device_.name), name_of(result_.model), step_cycles_, device_.height,
        device_.width, options_.demand_in_bytes ? "bytes_per_cycle" : "percent");
    out.print(R"("dram_bw_util":{:.3f},"link_util":{:.3f},"link_demand":{:.3f},)"
              R"("mcast_write_link_util":{:.3f},"max_link_demand":{:.3f})",
              result_.dram_util_pct.value_or(0), mean(&NocUsage::link_util_pct),
              mean(&NocUsage::link_demand_pct), mean(&NocUsage::multicast_link_util_pct),
              busiest.link_demand.peak_pct);
    if (piece.index >= 0) {
      out.print(R"(,"split_info":{{"split_index":{},"total_splits":{},"start_timestep_idx":{},)"
                R"("end_timestep_idx":{},"start_cycle":{},"end_cycle":{}}})",
                piece.index, piece.count, piece.first_step, piece.end_step,
                piece.first_step * step_cycles_, piece.end_step * step_cycles_);
    }
    if (options_.legacy) return out.put("}");
    out.print(R"(,"version":"1.0.0","arch":{},"noc":{{)", json_string(device_.arch));
    for (std::size_t noc = 0; noc < nocs.size(); ++noc) {
      write_noc(out, noc, {nocs[noc].link_demand_pct, nocs[noc].link_util_pct, 0},
                busiest.noc_demand[noc].peak_pct);
    }
    out.put("}},\n\"chips\":{");
    write_chips(out);
    out.put("}");
    if (device_.arch != "wormhole_b0" && device_.arch != "blackhole") write_floor_plan(out);
  }

  static void write_noc(TextSink& out, std::size_t noc, const run::LinkLoad& mean, double highest) {
    out.next_item();
    out.print(
        R"("NOC{}":{{"avg_link_demand":{:.4g},"avg_link_util":{:.4g},"max_link_demand":{:.4g}}})",
        noc, mean.demand_pct, mean.util_pct, highest);
  }

  // Chips stand as in their mesh, moved to the corner; without one, in rows of four.
  void write_chips(TextSink& out) const {
    constexpr int kChipsPerRow = 4;
    const auto& chips = run_.program.chips;
    const auto& mesh = run_.program.system.fabric->positions();
    std::vector<Coord> places;
    for (const int chip : chips) {
      if (mesh.contains(chip) && std::ranges::count(places, mesh.at(chip)) == 0)
        places.push_back(mesh.at(chip));
    }
    if (places.size() < chips.size()) {
      places.clear();
      for (int i = 0; i < std::ssize(chips); ++i)
        places.push_back({i % kChipsPerRow, i / kChipsPerRow});
    }
    const Coord corner{std::ranges::min(places, {}, &Coord::x).x,
                       std::ranges::min(places, {}, &Coord::y).y};
    for (std::size_t i = 0; i < chips.size(); ++i) {
      out.next_item();
      out.print(R"("{}":[{},{},0,0])", chips[i], places[i].x - corner.x, places[i].y - corner.y);
    }
  }

  void write_floor_plan(TextSink& out) const {
    const auto write_tiles = [&](const std::vector<Coord>& tiles) {
      out.put("[");
      for (const Coord at : tiles) {
        out.next_item();
        out.print(R"("{}-{}")", at.x, at.y);
      }
      out.put("]");
    };
    std::vector<Coord> workers;
    for (device::TileId tile = 0; tile < device_.tile_count(); ++tile) {
      if (device_.tiles[tile] == device::TileKind::worker) workers.push_back(device_.coord(tile));
    }
    out.print(R"(,"soc_descriptor":{{"grid":{{"x_size":{},"y_size":{}}},"functional_workers":)",
              device_.width, device_.height);
    write_tiles(workers);
    out.put(R"(,"eth":)");
    write_tiles(device_.ethernet_channels);
    out.put(R"(,"dram":[)");
    for (const device::DramChannel& channel : device_.dram_channels) {
      out.next_item();
      write_tiles(channel.tiles);
    }
    out.put("]}");
  }

  void write_rate_and_noc(TextSink& out, const engine::TransferRecord& leg) const {
    out.print(R"("noc_type":"NOC{}","injection_rate":{:.3g})",
              device::index_of(device::noc_of(run_.outcome.flow_links[leg.flow].front())),
              static_cast<double>(leg.bytes) /
                  static_cast<double>(std::max<Cycle>(1, leg.idle_stream_cycles)));
  }

  void write_transfer(TextSink& out, std::size_t id, Cycle end) const {
    const Legs legs = records_.transfers[id];
    const engine::TransferRecord& first = legs.front();
    const program::Transfer& step = run_.transfer_of(first);
    out.print("\n{{\"id\":{},\"src\":{},\"dst\":[", id, flow_text_[first.flow].source);
    for (const engine::TransferRecord& leg : legs) {
      if (leg.leg != program::kNone && !run_.program.route(step)[leg.leg].delivers) continue;
      out.next_item();
      out.put(flow_text_[leg.flow].destinations);
    }
    out.print(R"(],"total_bytes":{},"start_cycle":{},"end_cycle":{},"noc_event_type":"{}",)",
              step.bytes, first.data_start, end, event_type_of(step));
    if (options_.legacy) {
      write_rate_and_noc(out, first);
      return out.print(R"(,"route":{}}})", flow_text_[first.flow].links);
    }
    out.print(R"("fabric_event_type":{},"zones":{},"route":[)", step.kind == TransferKind::send,
              std::prev(zone_paths_[first.step.processor].upper_bound(first.step.step))->second);
    for (const engine::TransferRecord& leg : legs) {
      const FlowText& flow = flow_text_[leg.flow];
      out.next_item();
      out.print(
          R"({{"device_id":{},"src":{},"dst":[{}],"start_cycle":{},"end_cycle":{},"links":{},)",
          run_.chip_of(device::tile_of(run_.outcome.flow_links[leg.flow].front())), flow.source,
          flow.destinations, leg.data_start, leg.data_end, flow.links);
      write_rate_and_noc(out, leg);
      out.put("}");
    }
    out.put("]}");
  }

  // A timeline is mostly these rows, so they avoid the general formatter.
  void write_demand_row(TextSink& out, device::LinkId link, double demand_pct) {
    const double scale = options_.demand_in_bytes ? device_.constants.flit_bytes / 10 : 1;
    const std::int64_t value = std::max<std::int64_t>(1, std::llround(demand_pct * scale));
    out.next_item();
    out.put(link_text(link));
    if (options_.demand_in_bytes) return out.print(",{}.{}]", value / 10, value % 10);
    const fmt::format_int digits(value);
    out.put(",");
    out.put({digits.data(), digits.size()});
    out.put("]");
  }

  void write_step(TextSink& out, std::int64_t step, const run::LoadOverTime& loads) {
    active_.clear();
    for (const std::uint32_t record : loads.active_records())
      active_.push_back(records_.transfer_of_record[record]);
    std::ranges::sort(active_);
    active_.erase(std::ranges::unique(active_).begin(), active_.end());
    out.print("\n{{\"start_cycle\":{},\"end_cycle\":{},\"active_transfers\":[{}],\"link_demand\":[",
              step * step_cycles_, (step + 1) * step_cycles_, fmt::join(active_, ","));

    const double links =
        device::links_per_noc(device_) * static_cast<double>(run_.program.chips.size());
    std::vector<run::LinkLoad> means(device_.noc_count);
    std::array<double, device::kMostNocs> highest{};
    for (const device::LinkId link : loads.loaded_links()) {
      const run::LinkLoad& load = loads.load(link);
      write_demand_row(out, link, load.demand_pct);
      if (device::is_niu(link)) continue;
      const std::size_t noc = device::index_of(device::noc_of(link));
      means[noc].demand_pct += load.demand_pct / links;
      means[noc].util_pct += load.util_pct / links;
      means[noc].multicast_util_pct += load.multicast_util_pct / links;
      highest[noc] = std::max(highest[noc], load.demand_pct);
    }
    const auto mean = [&](double run::LinkLoad::* field) { return mean_of(means, field); };
    out.print(R"(],"avg_link_demand":{:.4g},"avg_link_util":{:.4g},"mcast_write_link_util":{:.4g})",
              mean(&run::LinkLoad::demand_pct), mean(&run::LinkLoad::util_pct),
              mean(&run::LinkLoad::multicast_util_pct));
    if (options_.legacy) return out.put("}");
    out.put(R"(,"noc":{)");
    for (std::size_t noc = 0; noc < means.size(); ++noc)
      write_noc(out, noc, means[noc], highest[noc]);
    out.put("}}");
  }

  const run::Run& run_;
  const device::Device& device_;
  OpResult result_;
  run::RecordsByTransfer records_;
  const TimelineOptions& options_;
  Cycle step_cycles_;
  std::vector<std::string> link_text_;
  std::vector<FlowText> flow_text_;
  std::vector<std::uint32_t> active_;
  ZonePaths zone_paths_;
};

std::filesystem::path piece_file(const std::filesystem::path& file, std::int64_t index) {
  std::filesystem::path base = file.extension() == ".zst" ? file.stem() : file.filename();
  const std::string compression = file.extension() == ".zst" ? ".zst" : "";
  return file.parent_path() / fmt::format("{}_split_{}{}{}", base.stem().string(), index,
                                          base.extension().string(), compression);
}

}  // namespace

void write_timeline(const std::filesystem::path& file, const run::Run& run,
                    const TimelineOptions& options, const Control& control) {
  if (options.legacy && run.program.chips.size() > 1) {
    throw InputError("the legacy timeline format holds only one chip");
  }
  if (options.step_cycles < 1 || options.most_steps < 1)
    throw InputError("a timeline needs at least one step, of at least one cycle");
  Cycle step_cycles = options.step_cycles;
  while (run.outcome.end / step_cycles >= options.most_steps) step_cycles *= 2;
  const std::int64_t steps = (run.outcome.end / step_cycles) + 1;

  TimelineWriter writer(run, options, step_cycles);
  TextSink whole(file, options.compress);
  writer.write(whole, {0, steps}, control);

  const std::int64_t size = options.split_steps;
  const std::int64_t count = size > 0 && steps > size ? (steps + size - 1) / size : 0;
  for (std::int64_t index = 0; index < count; ++index) {
    TextSink out(piece_file(file, index), options.compress);
    writer.write(out, {index * size, std::min(steps, (index + 1) * size), index, count}, control);
  }
}

}  // namespace npe::detail::writers
