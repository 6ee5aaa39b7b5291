#include "program/workload.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>

#include "npe/error.hpp"
#include "program/targets.hpp"

namespace npe::detail::program {
namespace {

constexpr std::int64_t kLargestNumber = std::int64_t{1} << 53U;

Coord read_coord(const JsonNode& node, const std::string& prefix) {
  return {node.at(prefix + "_x").small_integer(0, INT16_MAX),
          node.at(prefix + "_y").small_integer(0, INT16_MAX)};
}

WorkloadTransfer read_transfer(const JsonNode& node) {
  node.allow_only({"packet_size", "num_packets", "src_x", "src_y", "dst_x", "dst_y",
                   "mcast_start_x", "mcast_start_y", "mcast_end_x", "mcast_end_y", "noc_type",
                   "device_id", "phase_cycle_offset", "injection_rate", "noc_event_type"});
  WorkloadTransfer transfer;
  transfer.packet_bytes = node.at("packet_size").integer(1, kMaxTransferBytes);
  transfer.packets = node.at("num_packets").integer(1, kMaxTransferBytes);
  transfer.source = read_coord(node, "src");
  transfer.noc = static_cast<Noc>(node.at("noc_type").choice({"NOC_0", "NOC_1"}));
  if (const auto chip = node.find("device_id")) transfer.chip = chip->small_integer(0, INT16_MAX);
  if (const auto start = node.find("phase_cycle_offset")) {
    transfer.start = start->integer(0, kLargestNumber);
  }
  const auto x = node.find("dst_x");
  if (!node.find("mcast_start_x") || (x && x->integer(-1, INT16_MAX) >= 0)) {
    transfer.destination = read_coord(node, "dst");
  } else {
    transfer.destination = read_coord(node, "mcast_start");
    transfer.multicast_end = read_coord(node, "mcast_end");
  }
  return transfer;
}

void check(const WorkloadTransfer& transfer, const device::Device& device) {
  for (const Coord at : {transfer.source, transfer.destination,
                         transfer.multicast_end.value_or(transfer.destination)}) {
    if (device.contains(at)) continue;
    throw InputError(fmt::format("({},{}) is outside the {}x{} grid of {}", at.x, at.y,
                                 device.width, device.height, device.name));
  }
  if (transfer.packet_bytes < 1 || transfer.packets < 1 || transfer.start < 0 ||
      transfer.chip < 0) {
    throw InputError("sizes and counts must be positive, and offsets and device ids not negative");
  }
  if (transfer.packets > kMaxTransferBytes / transfer.packet_bytes) {
    throw SimulationError("a transfer of more than 2^40 bytes is past the limit on simulated work");
  }
}

void add_transfer(const WorkloadTransfer& transfer, const device::Device& device, Targets& targets,
                  Program& program, Cycle& previous_start) {
  check(transfer, device);
  const std::uint32_t chip = chip_index(program, transfer.chip);
  const device::TileId source = device.tile_id(chip, transfer.source);
  const std::string name = transfer.noc == Noc::noc0 ? "NOC0" : "NOC1";
  auto& processors = program.processors;
  if (processors.empty() || processors.back().tile != source || processors.back().name != name) {
    processors.push_back({source, name, transfer.start, {}});
    previous_start = transfer.start;
  }
  const auto largest_packet = static_cast<std::int64_t>(device.constants.max_packet_bytes);
  Transfer write{
      .bytes = transfer.packet_bytes * transfer.packets,
      .target = device.tile_id(chip, transfer.destination),
      .packet_bytes = static_cast<std::uint32_t>(std::min(transfer.packet_bytes, largest_packet)),
      .kind = transfer.multicast_end ? TransferKind::multicast : TransferKind::write,
      .noc = transfer.noc,
      .posted = true};
  if (transfer.multicast_end) {
    write.target = targets.rectangle(source, transfer.noc, transfer.destination,
                                     *transfer.multicast_end, false);
  }
  processors.back().steps.push_back(
      {transfer.start - std::exchange(previous_start, transfer.start), write});
}

}  // namespace

Workload read_workload(const JsonNode& root, const std::string& origin) {
  Workload workload{origin, {}, std::nullopt};
  for (const JsonNode& phase : root.at("phases").items()) {
    for (const JsonNode& node : phase.at("transfers").items()) {
      workload.transfers.push_back(read_transfer(node));
    }
  }
  if (const auto golden = root.find("golden_result")) {
    workload.golden_cycles = golden->at("cycles").integer(0, kLargestNumber);
  }
  return workload;
}

Program workload_program(const Workload& workload, const device::System& system) {
  Program program;
  program.system = system;
  program.is_open_loop = true;
  std::set<int> chips;
  for (const WorkloadTransfer& transfer : workload.transfers) chips.insert(transfer.chip);
  if (chips.empty()) chips.insert(0);
  program.chips.assign(chips.begin(), chips.end());

  std::vector<std::size_t> order(workload.transfers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t index) {
    const WorkloadTransfer& transfer = workload.transfers[index];
    return std::tie(transfer.chip, transfer.source, transfer.noc, transfer.start);
  });
  // A workload names its tiles outright, so none of them counts as harvested.
  device::Device whole = system.device;
  whole.harvested_rows.clear();
  whole.harvested_columns.clear();
  Targets targets(whole, program);
  Cycle previous_start = 0;
  for (const std::size_t index : order) {
    try {
      add_transfer(workload.transfers[index], whole, targets, program, previous_start);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: transfer {}: {}", workload.origin, index, error.what()));
    }
  }
  for (Processor& processor : program.processors) {
    const Noc noc = processor.steps.front().as<Transfer>()->noc;
    processor.steps.push_back({.effect = Barrier{.awaited = Awaited::departures, .noc = noc}});
    processor.steps.emplace_back();
  }
  return program;
}

}  // namespace npe::detail::program
