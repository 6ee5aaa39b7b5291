#include "writers/trace_writer.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "npe/error.hpp"
#include "program/step_cursor.hpp"
#include "trace/normalise.hpp"
#include "writers/device_log_writer.hpp"
#include "writers/names.hpp"
#include "writers/text_sink.hpp"

namespace npe::detail::writers {

using program::Transfer;

namespace {

// A file name has at most 255.
constexpr std::size_t kLongestNameBytes = 200;

constexpr std::int64_t kMaxOpId = (1 << 21) - 1;

int channel_at(const device::Device& device, device::TileId tile) {
  const auto& channels = device.ethernet_channels;
  return static_cast<int>(std::ranges::find(channels, device.coord(tile)) - channels.begin());
}

// A barrier that leaves transfers under way needs transaction ids. These steps take a new one.
std::set<std::size_t> find_group_starts(const program::Processor& processor) {
  std::map<std::pair<program::CommandBuffer, Noc>, std::vector<std::size_t>> transfers;
  std::set<std::size_t> starts;
  for (std::size_t i = 0; i < processor.steps.size(); ++i) {
    if (const auto* transfer = processor.steps[i].as<Transfer>())
      transfers[{transfer->buffer(), transfer->noc}].push_back(i);
    const auto* barrier = processor.steps[i].as<program::Barrier>();
    if (barrier == nullptr || barrier->skips_latest == 0) continue;
    const std::vector<std::size_t>& issued = transfers[{barrier->buffer(), barrier->noc}];
    if (barrier->skips_latest <= std::ssize(issued))
      starts.insert(*(issued.end() - barrier->skips_latest));
  }
  return starts;
}

class ProcessorWriter {
 public:
  ProcessorWriter(TextSink& out, const run::Run& run, std::size_t index, Dialect dialect,
                  std::string op_fields)
      : out_(out),
        run_(run),
        processor_(run.program.processors[index]),
        outcome_(run.outcome.processors[index]),
        is_complete_(dialect == Dialect::complete),
        common_(std::move(op_fields)) {
    const Coord at = run.device().coord(processor_.tile);
    common_ +=
        fmt::format(R"(,"proc":{},"sx":{},"sy":{})", json_string(processor_.name), at.x, at.y);
  }

  void write() {
    // A program that came from a trace has the zone among its own.
    const bool has_kernel_zone =
        (processor_.name == "BRISC" || processor_.name == "NCRISC") &&
        std::ranges::none_of(processor_.steps, [&](const program::Step& step) {
          return step.is<program::ZoneBegin>() &&
                 run_.program.zones[step.as<program::ZoneBegin>()->zone].name.ends_with("-KERNEL");
        });
    const std::set<std::size_t> group_starts = find_group_starts(processor_);
    if (has_kernel_zone) zone(processor_.start, processor_.name + "-KERNEL", "ZONE_START");
    for (std::size_t i = 0; i < processor_.steps.size(); ++i) {
      if (group_starts.contains(i)) {
        const Transfer& first = *processor_.steps[i].as<Transfer>();
        call(outcome_.step_times[i].entered, first.is_read() ? "READ_SET_TRID" : "WRITE_SET_TRID",
             first.noc);
      }
      write(processor_.steps[i], outcome_.step_times[i]);
    }
    if (has_kernel_zone) zone(outcome_.end, processor_.name + "-KERNEL", "ZONE_END");
  }

 private:
  void write(const program::Step& step, program::StepTimes times) {
    if (const auto* transfer = step.as<Transfer>()) {
      if (is_complete_ || !transfer->atomic)
        call(times.entered, event_type_of(*transfer), transfer->noc, transfer);
    } else if (const auto* barrier = step.as<program::Barrier>()) {
      if (is_complete_) write_barrier(*barrier, times);
    } else if (step.is<program::SemaphoreWait>()) {
      if (is_complete_) call(times.entered, "SEMAPHORE_WAIT", Noc::noc0);
    } else if (step.is<program::ProfilerFlush>()) {
      zone(times.entered, "PROFILER-NOC-QUICK-PUSH", "ZONE_START");
      zone(times.left, "PROFILER-NOC-QUICK-PUSH", "ZONE_END");
    } else if (const auto* begin = step.as<program::ZoneBegin>()) {
      zone(times.entered, run_.program.zones[begin->zone].name, "ZONE_START");
    } else if (const auto* end = step.as<program::ZoneEnd>()) {
      zone(times.entered, run_.program.zones[end->zone].name, "ZONE_END");
    }
  }

  void write_barrier(const program::Barrier& barrier, program::StepTimes times) {
    if (barrier.awaited == program::Awaited::atomics)
      return call(times.entered, "ATOMIC_BARRIER", barrier.noc);
    if (barrier.awaited == program::Awaited::departures)
      return call(times.entered, barrier.skips_latest > 0 ? "WRITE_FLUSH_WITH_TRID" : "WRITE_FLUSH",
                  barrier.noc);
    const std::string kind = barrier.awaited == program::Awaited::reads ? "READ" : "WRITE";
    if (barrier.skips_latest > 0)
      return call(times.entered, kind + "_BARRIER_WITH_TRID", barrier.noc);
    call(times.entered, kind + "_BARRIER_START", barrier.noc);
    call(times.left + barrier.exit_cycles, kind + "_BARRIER_END", barrier.noc);
  }

  std::string target_fields(const Transfer& step) const {
    const device::Device& device = run_.device();
    if (step.kind == TransferKind::multicast) {
      const program::Rectangle& area = run_.program.rectangle(step);
      if (!is_complete_ && step.only_signals())
        return fmt::format(R"(,"dx":{},"dy":{})", area.first.x, area.first.y);
      return fmt::format(
          R"(,"mcast_start_x":{},"mcast_start_y":{},"mcast_end_x":{},"mcast_end_y":{})",
          area.first.x, area.first.y, area.last.x, area.last.y);
    }
    if (step.kind != TransferKind::send) {
      return fmt::format(R"(,"dx":{},"dy":{})", device.coord(step.tile()).x,
                         device.coord(step.tile()).y);
    }
    const std::vector<program::Leg>& legs = run_.program.route(step);
    const Coord to = device.coord(legs.back().to);
    return fmt::format(
        R"(,"fabric_send":{{"eth_chan":{},{}}},"dst":[{{"dx":{},"dy":{},"noc":"NOC_1","num_bytes":{}}}])",
        channel_at(device, legs.front().to), hop_fields(legs), to.x, to.y, step.bytes);
  }

  // In the 2D fabric's counts, a turning chip is among the horizontal hops.
  std::string hop_fields(const std::vector<program::Leg>& legs) const {
    if (run_.program.fabric_mode().dimensions < 2) {
      return fmt::format(R"("start_distance":{},"range":1)",
                         std::ranges::max(legs, {}, &program::Leg::crossing).crossing);
    }
    const auto& positions = run_.program.system.fabric->positions();
    int vertical = 0;
    int east = 0;
    int west = 0;
    for (const program::Leg& leg : legs) {
      if (leg.crossing == 0) continue;
      const int step =
          positions.at(run_.chip_of(leg.to)).x - positions.at(run_.chip_of(leg.from)).x;
      int& horizontal = step == 1 || step < -1 ? east : west;
      ++(step == 0 ? vertical : horizontal);
    }
    if (vertical > 0 && east + west > 0) {
      --vertical;
      ++(east > 0 ? east : west);
    }
    return fmt::format(R"("ns_hops":{},"e_hops":{},"w_hops":{},"is_mcast":false)", vertical, east,
                       west);
  }

  std::int64_t recorded_bytes(const Transfer& transfer) const {
    constexpr std::int64_t kChunkBytes = 32;
    if (is_complete_) return transfer.bytes;
    return std::min<std::int64_t>(trace::kSizeCap,
                                  (transfer.bytes + kChunkBytes - 1) / kChunkBytes * kChunkBytes);
  }

  void call(Cycle time, std::string_view type, Noc noc, const Transfer* transfer = nullptr) {
    out_.next_item();
    out_.print(
        "\n{{{},\"timestamp\":{},\"type\":\"{}\",\"noc\":\"NOC_{}\",\"vc\":{},\"num_bytes\":{}{}{}}"
        "}",
        common_, kFirstTimestamp + time, type, device::index_of(noc), transfer ? transfer->vc : -1,
        transfer ? recorded_bytes(*transfer) : 0,
        is_complete_ && transfer && transfer->posted ? ",\"posted\":true" : "",
        transfer ? target_fields(*transfer) : "");
  }

  void zone(Cycle time, std::string_view name, std::string_view phase) {
    out_.next_item();
    out_.print("\n{{{},\"timestamp\":{},\"zone\":{},\"zone_phase\":\"{}\"}}", common_,
               kFirstTimestamp + time, json_string(name), phase);
  }

  TextSink& out_;
  const run::Run& run_;
  const program::Processor& processor_;
  const engine::ProcessorOutcome& outcome_;
  bool is_complete_;
  std::string common_;
};

void write_routing_planes(TextSink& out, const device::Device& device) {
  constexpr std::string_view kDirections = "NESW";
  std::map<int, std::map<int, std::vector<device::PlanePort>>> ports;
  for (const device::PlanePort& port : device::mesh_ports(device.mesh))
    ports[port.chip][port.plane].push_back(port);
  for (const auto& [chip, planes] : ports) {
    out.next_item();
    out.print("\n{{\"device_id\":{},\"device_routing_planes\":[", chip);
    for (const auto& [plane, plane_ports] : planes) {
      out.next_item();
      out.print(R"({{"routing_plane_id":{},"ethernet_channels":{{)", plane);
      for (const device::PlanePort& port : plane_ports) {
        out.next_item();
        out.print(R"("{}":{})", kDirections[static_cast<std::size_t>(port.direction)],
                  port.channel);
      }
      out.put("}}");
    }
    out.put("]}");
  }
}

std::string fabric_config_of(const program::Program& program) {
  const device::ChipMesh& mesh = program.device().mesh;
  const bool wraps_x = mesh.wraps && mesh.columns > 2;
  const bool wraps_y = mesh.wraps && mesh.rows > 2;
  if (mesh.links == 0) return "DISABLED";
  if (program.fabric_mode().dimensions < 2)
    return wraps_x || wraps_y ? "FABRIC_1D_RING" : "FABRIC_1D";
  return fmt::format("FABRIC_2D{}{}{}", wraps_x || wraps_y ? "_TORUS_" : "", wraps_x ? "X" : "",
                     wraps_y ? "Y" : "");
}

void write_topology(const std::filesystem::path& file, const program::Program& program) {
  const device::Device& device = program.device();
  const device::ChipMesh& mesh = device.mesh;
  TextSink out(file, false);
  out.print(R"({{"cluster_type":{},"mesh_shapes":[{{"mesh_id":0,"shape":[{},{}]}}],)",
            json_string(device.name), mesh.rows, mesh.columns);
  out.print(R"("fabric_config":"{}","device_id_to_fabric_node_id":{{)", fabric_config_of(program));
  for (int chip = 0; chip < device.chip_count(); ++chip) {
    out.next_item();
    out.print(R"("{0}":[0,{0}])", chip);
  }
  out.put("},\n\"eth_chan_to_coord\":{");
  for (std::size_t channel = 0; channel < device.ethernet_channels.size(); ++channel) {
    const Coord at = device.ethernet_channels[channel];
    out.next_item();
    out.print(R"("{}":[{},{}])", channel, at.x, at.y);
  }
  out.put("},\n\"routing_planes\":[");
  write_routing_planes(out, device);
  out.put("]}\n");
  out.commit();
}

// The profiler has no record for on-chip data that also signals, so the signal becomes a call of
// its own, as in a real kernel.
void separate_signals(program::Processor& processor) {
  for (program::Step step : std::exchange(processor.steps, {})) {
    auto* transfer = step.as<Transfer>();
    if (transfer && transfer->kind != TransferKind::send && transfer->signals() &&
        !transfer->only_signals()) {
      Transfer& data = *processor.steps.emplace_back(step).as<Transfer>();
      data.semaphore = program::kNone;
      data.linked = data.kind == TransferKind::multicast;
      step.compute_cycles = 0;
      transfer->bytes = program::kSignalBytes;
    }
    processor.steps.push_back(step);
  }
}

}  // namespace

void write_trace(const std::filesystem::path& folder, program::Program program,
                 const reconstruct::Evidence& evidence, const std::string& op_name,
                 std::int64_t op_id, Dialect dialect, const Control& control) {
  if (op_id < 1 || op_id > kMaxOpId)
    throw InputError(fmt::format("an op id is from 1 to {}", kMaxOpId));
  std::string in_file_name = op_name.substr(0, kLongestNameBytes);
  std::ranges::replace_if(in_file_name, [](char one) { return one == '/' || one == '\0'; }, '_');
  program::unroll(program);
  std::ranges::for_each(program.processors, separate_signals);
  const engine::Outcome outcome = engine::simulate(
      program, {.keep_details = true,
                .on_progress = engine::progress_of(evidence.measured_cycles, control)});
  const run::Run run{program, evidence, outcome};
  make_folder(folder);
  std::map<int, std::vector<std::size_t>> processors_on;
  for (std::size_t i = 0; i < run.program.processors.size(); ++i) {
    processors_on[run.chip_of(run.program.processors[i].tile)].push_back(i);
  }
  for (const auto& [chip, processors] : processors_on) {
    const std::int64_t run_host_id = (op_id * 1024) + chip;
    TextSink out(
        folder / fmt::format("noc_trace_dev{}_{}_ID{}.json", chip, in_file_name, run_host_id),
        false);
    const std::string op_fields = fmt::format(R"("run_host_id":{},"op_name":{},"src_device_id":{})",
                                              run_host_id, json_string(op_name), chip);
    out.put("[");
    for (const std::size_t index : processors)
      ProcessorWriter(out, run, index, dialect, op_fields).write();
    out.put("\n]\n");
    out.commit();
  }
  write_topology(folder / "topology.json", run.program);
  if (dialect == Dialect::current) add_to_device_log(folder / "profile_log_device.csv", run, op_id);
  // Its presence tells readers that the chips share a clock.
  write_file(folder / "sync_device_info.csv", "device id,device_frequency_ratio,device_shift\n");
}

}  // namespace npe::detail::writers
