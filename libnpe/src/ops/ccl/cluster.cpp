#include "ops/ccl/cluster.hpp"

namespace npe::detail::ops {

FabricWorker::FabricWorker(KernelSet& kernels, int chip, int link, std::optional<Core> mux)
    : kernels_(kernels), chip_(chip), link_(link) {
  constexpr std::int64_t kMostTilesPerPacket = 4;
  const auto packet_bytes =
      static_cast<std::int64_t>(kernels.op.device.constants.fabric_packet_bytes);
  tiles_per_packet_ = std::clamp<std::int64_t>(packet_bytes / kernels.output().page_bytes(), 1,
                                               kMostTilesPerPacket);
  if (mux) mux_ = device::Mux{kernels.assembler.physical(*mux, Noc::noc0), Noc::noc0};
}

int FabricWorker::chips_toward(int direction) const {
  const int others = kernels_.op.chips.columns - 1;
  if (kernels_.op.chips.wraps) return (others + (direction > 0 ? 1 : 0)) / 2;
  return direction > 0 ? others - chip_ : chip_;
}

device::FabricSend FabricWorker::toward(int direction, int first_hop, int last_hop) const {
  const int chips = kernels_.op.chips.columns;
  device::FabricSend send{
      0, device::ChipReach{(chip_ + direction + chips) % chips, link_}, mux_, {}};
  if (last_hop == 1) return send;
  send.channel = kernels_.assembler.system().fabric->route(chip_, send).front().from.channel;
  send.reach = device::LineReach{first_hop, last_hop - first_hop + 1};
  return send;
}

void FabricWorker::send_pages(DataKernel& kernel, device::FabricSend send, const PlacedTensor& to,
                              std::int64_t first, std::int64_t count) const {
  for (std::int64_t page = first; page < first + count; ++page) {
    send.targets.push_back(
        {kernels_.assembler.physical(to.place(page % to.pages()), program::kRouterNoc),
         to.page_bytes()});
  }
  kernels_.assembler.send_packet(*kernel, send, count * to.page_bytes(), {});
}

void FabricWorker::signal(DataKernel& kernel, device::FabricSend send, const std::string& semaphore,
                          Core core) const {
  send.targets = {{kernels_.assembler.physical(core, Noc::noc0)}};
  kernels_.assembler.send_packet(*kernel, send, program::kSignalBytes, {.signal = semaphore});
}

// A mux must first start and connect to its router, and at the end wait for all its workers.
void FabricWorker::connect(DataKernel& kernel) const {
  kernel.spend(kernels_.cost("collective.connect") + (mux_ ? kernels_.cost("collective.mux") : 0));
}

void FabricWorker::disconnect(DataKernel& kernel) const {
  kernel->write_barrier();
  connect(kernel);
}

}  // namespace npe::detail::ops
