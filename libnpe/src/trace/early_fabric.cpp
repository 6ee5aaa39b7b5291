#include "trace/early_fabric.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace npe::detail::trace {
namespace {

constexpr std::uint32_t kHeaderBytes = 32;

Coord mirrored(Coord at, const device::Device& device) {
  return {device.width - 1 - at.x, device.height - 1 - at.y};
}

bool is(device::TileKind kind, Coord at, const device::Device& device) {
  return device.contains(at) && device.kind(at) == kind;
}

// The payload goes to the router just before its header. Where the header carries the fabric
// record, the payload is the plain write before it, and the two swap roles.
void move_send_to_payload(Stream& stream, const device::Device& device) {
  for (std::size_t i = 1; i < stream.events.size(); ++i) {
    Event& header = stream.events[i];
    Event& payload = stream.events[i - 1];
    if (header.action == Action::fabric_write && header.bytes == kHeaderBytes &&
        payload.action == Action::write && payload.bytes > kHeaderBytes &&
        is(device::TileKind::ethernet, payload.remote.unpack(), device)) {
      std::swap(header.action, payload.action);
      std::swap(header.detail, payload.detail);
      std::swap(header.remote, payload.remote);
    }
  }
}

// Whether the record might hold a mirrored DRAM tile. Headers and flow control, which really go to
// Ethernet tiles, are never larger than one header.
bool may_be_mirrored(const Event& event, const device::Device& device) {
  const bool moves_data = event.action == Action::read || event.action == Action::write ||
                          event.action == Action::fabric_write;
  return moves_data && event.noc == Noc::noc1 && event.bytes > kHeaderBytes &&
         is(device::TileKind::dram, mirrored(event.remote.unpack(), device), device);
}

// Mirrored DRAM tiles look like workers of two columns, or like Ethernet tiles. A kernel that
// really wrote to interleaved L1 would reach other columns too; one that wrote to a single shard
// would not reach several tiles.
bool addresses_mirrored_dram(const Stream& stream, const device::Device& device) {
  std::set<Coord> suspects;
  std::set<Coord> other_workers;
  for (const Event& event : stream.events) {
    const Coord at = event.remote.unpack();
    if (may_be_mirrored(event, device)) {
      suspects.insert(at);
    } else if (event.noc == Noc::noc1 && event.bytes > kHeaderBytes &&
               is(device::TileKind::worker, at, device) && at != stream.core) {
      other_workers.insert(at);
    }
  }
  return suspects.size() > std::max<std::size_t>(1, other_workers.size());
}

}  // namespace

void repair_early_fabric(Trace& trace, Stream& stream, const device::Device& device) {
  move_send_to_payload(stream, device);
  if (!addresses_mirrored_dram(stream, device)) return;

  std::map<std::uint32_t, std::uint32_t> repaired_sends;
  for (Event& event : stream.events) {
    if (!may_be_mirrored(event, device)) continue;
    const Coord real = mirrored(event.remote.unpack(), device);
    event.remote = PackedCoord::from(real);
    if (is_fabric(event.action)) {
      const auto [repaired, is_new] = repaired_sends.try_emplace(
          event.detail, static_cast<std::uint32_t>(trace.fabric_sends.size()));
      if (is_new) {
        device::FabricSend send = trace.fabric_sends[event.detail];
        send.targets.front().tile = real;
        trace.fabric_sends.push_back(std::move(send));
      }
      event.detail = repaired->second;
    }
    trace.warnings.add("dram-coordinates-repaired", [&] {
      return trace.place(stream, event) +
             ": this version of the profiler recorded DRAM tiles on NoC1 in mirrored coordinates; "
             "they have been corrected";
    });
  }
}

}  // namespace npe::detail::trace
