// All-gather and reduce-scatter. On each chip, each link and direction has its workers, which share
// the tiles of a slice. A worker sends each slice to the next chip's memory, and tells its peer
// there, which reads it back to pass it on.

#include "ops/op_writer.hpp"

namespace npe::detail::ops {
namespace {

constexpr std::int64_t kMostPacketsPerSignal = 160;
constexpr std::int64_t kMostTilesPerPacket = 4;

class CollectiveWorker {
 public:
  CollectiveWorker(OpWriter& writer, int chip, int direction, int link, int index)
      : writer_(writer),
        cluster_(writer.op.cluster),
        gathers_(writer.op.family == Family::all_gather),
        chip_(chip),
        next_chip_((chip + direction + cluster_.devices) % cluster_.devices),
        link_(link),
        is_forward_(direction > 0),
        tiles_per_packet_(std::clamp<std::int64_t>(
            static_cast<std::int64_t>(writer.op.device.constants.fabric_packet_bytes) /
                writer.output.page_bytes(),
            1, kMostTilesPerPacket)) {
    const bool has_mux = cluster_.workers > 1;
    const int first = ((2 * link) + (is_forward_ ? 0 : 1)) * (cluster_.workers + (has_mux ? 1 : 0));
    core_ = core_in(writer.op.grid, first + index + (has_mux ? 1 : 0));
    if (has_mux)
      mux_ = device::Mux{writer.assembler.physical(core_in(writer.op.grid, first), Noc::noc0),
                         Noc::noc0};

    // Round a ring, each direction reduces half of every slice.
    const int halves = cluster_.is_ring && !gathers_ ? 2 : 1;
    slice_pages_ = (gathers_ ? writer.inputs[0] : writer.output).pages();
    const std::int64_t lanes = std::int64_t{halves} * cluster_.links * cluster_.workers;
    const std::int64_t lane =
        ((((link * cluster_.workers) + index) * halves) + (is_forward_ ? 0 : halves - 1));
    first_page_ = slice_pages_ * lane / lanes;
    const std::int64_t packets =
        divide_up((slice_pages_ * (lane + 1) / lanes) - first_page_, tiles_per_packet_);
    if (packets > 0)
      packets_ = writer.inner_rounds(packets,
                                     divide_up(divide_up(slice_pages_, lanes), tiles_per_packet_));
  }

  void write() {
    const int last = cluster_.devices - 1;
    const int behind = is_forward_ ? chip_ : last - chip_;
    int sent = gathers_ && behind < last ? behind + 1 : last - behind;
    int received = gathers_ || behind == 0 ? behind : sent + 1;
    if (cluster_.is_ring) sent = received = gathers_ ? (last + (is_forward_ ? 1 : 0)) / 2 : last;
    const int own = gathers_ || cluster_.is_ring ? 1 : sent + 1 - received;
    // A reduction's last slice stays, and so does an all-gather's own at the end of a line.
    const int handled =
        gathers_ ? std::max(sent, is_forward_ ? 1 : 0) : sent + std::min(1, received);

    Mover reader = writer_.reader(core_, false, chip_);
    Mover sender = writer_.writer(core_, false, chip_);
    std::optional<program::PacedKernel> engine;
    if (!gathers_) engine.emplace(writer_.engine(core_, chip_));
    for (int slice = 0; slice < handled; ++slice) {
      const bool awaits = slice >= own;
      for (std::int64_t packet = 0; packet < packets_; ++packet) {
        read(reader, slice, packet, awaits);
        if (engine) add(*engine, awaits);
        send(sender, slice, packet, slice < sent);
      }
    }
    received -= std::max(0, handled - own);
    const std::int64_t signals = received * divide_up(packets_, kMostPacketsPerSignal);
    if (signals > 0) reader->wait(semaphore(), signals);
    sender->write_barrier();
  }

 private:
  const char* semaphore() const { return is_forward_ ? "forward" : "backward"; }
  std::int64_t page_of(const Tensor& tensor, int slice, std::int64_t packet, std::int64_t i) const {
    return ((slice * slice_pages_) + first_page_ + (packet * tiles_per_packet_) + i) %
           tensor.pages();
  }

  void read(Mover& reader, int slice, std::int64_t packet, bool awaits) const {
    const PlacedTensor& input = writer_.inputs[0];
    const PlacedTensor& arrived = gathers_ ? writer_.output : input;
    if (awaits && packet % kMostPacketsPerSignal == 0) reader->wait(semaphore());
    reader->reserve("in");
    for (std::int64_t i = 0; i < tiles_per_packet_; ++i) {
      if (!awaits || !gathers_) reader.read(input, page_of(input, slice, packet, i));
      if (awaits) reader.read(arrived, page_of(arrived, slice + 1, packet, i));
    }
    reader->read_barrier();
    reader.push("in");
  }

  void add(program::PacedKernel& engine, bool has_two) const {
    const DataType type = writer_.output.type;
    engine->wait_front("in").reserve("out");
    if (has_two)
      engine.spend(static_cast<double>(tiles_per_packet_) * writer_.cost.pass(type, type));
    engine->pop("in").push("out");
  }

  void send(Mover& sender, int slice, std::int64_t packet, bool goes_on) const {
    const std::string queue = gathers_ ? "in" : "out";
    const PlacedTensor& target = gathers_ ? writer_.output : writer_.inputs[0];
    program::Assembler& assembler = writer_.assembler;
    device::FabricSend data{0, device::ChipReach{next_chip_, link_}, mux_, {}};
    sender->wait_front(queue);
    for (std::int64_t i = 0; i < tiles_per_packet_; ++i) {
      const Place place = target.place(page_of(target, slice, packet, i));
      data.targets.push_back({assembler.physical(place, program::kRouterNoc), target.page_bytes()});
      if (gathers_ ? is_forward_ && slice == 0 : !goes_on)
        sender.write(writer_.output, page_of(writer_.output, slice, packet, i));
    }
    if (goes_on) assembler.send_packet(*sender, data, tiles_per_packet_ * target.page_bytes(), {});
    sender->flush();
    sender.pop(queue);
    if (!goes_on || ((packet + 1) % kMostPacketsPerSignal != 0 && packet + 1 < packets_)) return;
    data.targets = {{assembler.physical(core_, Noc::noc0)}};
    assembler.send_packet(*sender, data, program::kSignalBytes, {.signal = semaphore()});
  }

  OpWriter& writer_;
  const Cluster& cluster_;
  bool gathers_;
  int chip_;
  int next_chip_;
  int link_;
  bool is_forward_;
  std::int64_t tiles_per_packet_;
  Core core_;
  std::optional<device::Mux> mux_;
  std::int64_t slice_pages_ = 0;
  std::int64_t first_page_ = 0;
  std::int64_t packets_ = 0;  // Of each slice.
};

}  // namespace

void write_collective(OpWriter& writer) {
  const Cluster& cluster = writer.op.cluster;
  if (!writer.output.is_tiled) writer.refuse("for row-major tensors");
  if (2 * cluster.links * (cluster.workers + 1) > area(writer.op.grid))
    throw InputError("the collective has more workers than the grid has cores");
  constexpr std::int64_t kQueuedPackets = 3;
  const auto packet_bytes =
      static_cast<std::int64_t>(writer.op.device.constants.fabric_packet_bytes);
  writer.add_queue("in", kQueuedPackets, 2 * packet_bytes);
  writer.add_queue("out", kQueuedPackets, packet_bytes);
  for (int chip = 0; chip < cluster.devices; ++chip) {
    for (int lane = 0; lane < cluster.links * cluster.workers; ++lane) {
      for (const int direction : {1, -1})
        CollectiveWorker(writer, chip, direction, lane / cluster.workers, lane % cluster.workers)
            .write();
    }
  }
}

}  // namespace npe::detail::ops
