#include "engine/flit_network.hpp"

// The short way for a tile's small transfers to itself. It gives the times that the packets would.

namespace npe::detail::engine {

bool FlitNetwork::copy_within_tile(std::uint32_t id, Cycle now) {
  Flight& transfer = shared_.flights[id];
  const Flow& flow = shared_.flows[transfer.flow];
  const int data_flits = transfer.packets.data_flits_in_last;
  // A signal must not overtake the packets before it.
  if (transfer.packets.count > 1 || data_flits > unit_flits_ || unit_flits_ == 1 ||
      transfer.semaphore != program::kNone || transfer.leg != program::kNone ||
      flow.source_channel != program::kNone)
    return false;
  const bool reads = flow.kind == TransferKind::read;
  const std::uint32_t niu_id = niu_at(flow.issuer, flow.noc);
  Niu& niu = nius_[niu_id];
  const std::uint32_t commands = (niu_id * kSourcesPerNiu) + kCommands;
  const std::uint32_t sender = reads ? (niu_id * kSourcesPerNiu) + kResponses : commands;
  // A write is accepted only when the L1 has its data ready.
  const bool is_prompt =
      reads || (data_flits * (flow.source_cycles_per_flit - 1) < 1 &&
                std::max(niu.l1_clock, l1_clocks_[niu.tile]) <= static_cast<double>(now));
  const int flits = 1 + data_flits;
  const int control_flits = reads || !transfer.posted ? 1 : 0;
  if (!is_prompt || sources_[commands].busy || sources_[sender].busy ||
      !routers_.turn_round(flow.outbound.front().link - shared_.first_link(),
                           flow.outbound.back().link - shared_.first_link(), flits + control_flits,
                           now))
    return false;

  Source& source = sources_[sender];
  source.cycles_per_flit = flow.source_cycles_per_flit;
  const Cycle available = reads ? take_request(niu, flow, now + niu_cycles_) : now;
  transfer.data_start =
      fetch_from_l1(sender, data_flits, true, available, std::max(available, source.free));
  source.free = transfer.data_start + flits;
  transfer.data_end =
      store_in_l1(niu.tile, data_flits, transfer.data_start + niu_cycles_) + niu_cycles_ + flits;
  transfer.completed = transfer.data_end;
  if (!reads) {
    shared_.queue.schedule(source.free, EventKind::departed, id);
    if (!transfer.posted) transfer.completed += flow.service_cycles + (2 * niu_cycles_) + 1;
  }
  delivered_flits_ += flits + control_flits;
  shared_.queue.schedule(transfer.completed, EventKind::completed, id);
  return true;
}

}  // namespace npe::detail::engine
