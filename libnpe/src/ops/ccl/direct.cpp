// Collectives whose packets pass through the routers of the chips between, and are never stored
// there. One core works for each link.

#include "ops/ccl/cluster.hpp"

namespace npe::detail::ops {
namespace {

// One link's part of a slice, as far as this writing of the program has it.
struct LinkPart {
  LinkPart(KernelSet& kernels, const FabricWorker& worker, std::int64_t slice_pages, int link)
      : together(worker.tiles_per_packet()) {
    const std::int64_t links = kernels.op.chips.links;
    first = slice_pages * link / links;
    pages = (slice_pages * (link + 1) / links) - first;
    const program::Loop loop = kernels.loop(divide_up(divide_up(slice_pages, links), together));
    packets = pages > 0 ? loop.rounds(divide_up(pages, together)) : 0;
  }

  std::int64_t first_of(std::int64_t packet) const { return first + (packet * together); }
  std::int64_t pages_of(std::int64_t packet) const {
    return std::min(together, pages - (packet * together));
  }

  std::int64_t together;
  std::int64_t first = 0;
  std::int64_t pages = 0;
  std::int64_t packets = 0;
};

// Tells every other chip's core, both ways, and waits until all of them have done so.
void meet_all(KernelSet& kernels, const FabricWorker& worker, DataKernel& forward,
              DataKernel& backward, Core core, const std::string& semaphore) {
  for (const int direction : {1, -1}) {
    if (const int hops = worker.chips_toward(direction); hops > 0)
      worker.signal(direction > 0 ? forward : backward, worker.toward(direction, 1, hops),
                    semaphore, core);
  }
  forward->wait(semaphore, kernels.op.chips.columns - 1);
}

// The reader sends each packet forward, and the writer sends it backward and keeps a copy. Round a
// ring of an even number, they take turns to reach the opposite chip.
void gather_on(KernelSet& kernels, int chip, int link) {
  const PlacedTensor& input = kernels.inputs[0];
  const Core core = core_in(kernels.op.grid, link);
  const FabricWorker worker(kernels, chip, link);
  const LinkPart part(kernels, worker, input.pages(), link);
  DataKernel reader = kernels.reader(core, false, chip);
  DataKernel writer = kernels.writer(core, false, chip);
  const auto send = [&](DataKernel& kernel, int direction, std::int64_t packet) {
    const bool swaps = kernels.op.chips.wraps && kernels.op.chips.columns > 2 && packet % 2 == 1;
    const int hops = worker.chips_toward(swaps ? -direction : direction);
    if (hops == 0) return;
    worker.send_pages(kernel, worker.toward(direction, 1, hops), kernels.output(),
                      (chip * input.pages()) + part.first_of(packet), part.pages_of(packet));
  };
  worker.connect(reader);
  worker.connect(writer);
  meet_all(kernels, worker, reader, writer, core, "started");
  for (std::int64_t packet = 0; packet <= part.packets; ++packet) {
    const std::int64_t ahead = packet < part.packets ? part.pages_of(packet) : 0;
    if (ahead > 0) reader->reserve("in");
    for (std::int64_t i = 0; i < ahead; ++i) reader.read(input, part.first_of(packet) + i);
    if (packet == 0) continue;
    kernels.assembler.wait_for_earlier_reads(*reader, Noc::noc0, ahead);
    reader.push("in");
    send(reader, 1, packet - 1);
    writer->wait_front("in");
    send(writer, -1, packet - 1);
    for (std::int64_t i = 0; i < part.pages_of(packet - 1); ++i)
      writer.write(kernels.output(), (chip * input.pages()) + part.first_of(packet - 1) + i);
    writer->flush();
    writer.pop("in");
  }
  meet_all(kernels, worker, reader, writer, core, "arrived");
  worker.disconnect(reader);
  worker.disconnect(writer);
}

void scatter_on(KernelSet& kernels, int chip, int link) {
  const PlacedTensor& input = kernels.inputs[0];
  const PlacedTensor& output = kernels.output();
  const int chips = kernels.op.chips.columns;
  const Core core = core_in(kernels.op.grid, link);
  const FabricWorker worker(kernels, chip, link);
  const LinkPart part(kernels, worker, output.pages(), link);
  const PlacedTensor staging{{output.shape, output.type, true, {true}}, {core}};
  DataKernel reader = kernels.reader(core, true, chip);
  ComputeKernel compute = kernels.compute(core, chip);
  DataKernel writer = kernels.writer(core, true, chip);
  const auto read = [&](int slice, std::int64_t packet, const std::string& buffer) {
    reader->reserve(buffer);
    for (std::int64_t i = 0; i < part.pages_of(packet); ++i)
      reader.read(input, ((slice * output.pages()) + part.first_of(packet) + i) % input.pages());
    reader->read_barrier();
    reader.push(buffer);
  };
  worker.connect(writer);
  for (const int direction : {1, -1}) {
    for (int hops = worker.chips_toward(direction); hops > 0; --hops) {
      const device::FabricSend send = worker.toward(direction, hops, hops);
      for (std::int64_t packet = 0; packet < part.packets; ++packet) {
        read((chip + (direction * hops) + chips) % chips, packet, "in");
        writer->wait_front("in");
        worker.send_pages(writer, send, staging, part.first_of(packet), part.pages_of(packet));
        writer->flush();
        writer.pop("in");
      }
      worker.signal(writer, send, "arrived", core);
    }
  }
  reader->wait("arrived", chips - 1);
  for (std::int64_t packet = 0; packet < part.packets; ++packet) {
    const std::int64_t tiles = part.pages_of(packet);
    read(chip, packet, "own");
    compute->wait_front("own").reserve("out");
    compute.run(
        {"sum", Math::add, tiles, input.type, output.type, input.type, tiles, divide_up(chips, 2)});
    compute->pop("own").push("out");
    writer->wait_front("out");
    for (std::int64_t i = 0; i < tiles; ++i) writer.write(output, part.first_of(packet) + i);
    writer.release_writes();
    writer.pop("out");
  }
  worker.disconnect(writer);
}

void on_each_link(KernelSet& kernels, void (&write)(KernelSet&, int, int)) {
  for (int chip = 0; chip < kernels.op.chips.columns; ++chip) {
    for (int link = 0; link < kernels.op.chips.links; ++link) write(kernels, chip, link);
  }
}

}  // namespace

void lower_multicast_gather(KernelSet& kernels) {
  kernels.unmeasured_part = "an all-gather that multicasts";
  on_each_link(kernels, gather_on);
}

void lower_one_shot_scatter(KernelSet& kernels) {
  kernels.unmeasured_part = "a reduce-scatter in one shot";
  kernels.add_circular_buffer("own", 2, 0);
  kernels.buffer_bytes +=
      divide_up(kernels.inputs[0].pages(), kernels.op.chips.links) * kernels.inputs[0].page_bytes();
  on_each_link(kernels, scatter_on);
}

}  // namespace npe::detail::ops
