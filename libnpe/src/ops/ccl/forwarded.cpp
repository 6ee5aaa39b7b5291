// On each chip, each link and direction has its workers, which share
// the tiles of a slice. A worker sends each slice to the next chip's memory, and tells its peer
// there, which reads it back to pass it on.

#include "ops/ccl/cluster.hpp"

namespace npe::detail::ops {
namespace {

// A sender signals after so many packets, and at the end of a slice.
constexpr std::int64_t kGatheredPerSignal = 160;
constexpr std::int64_t kReducedPerSignalOnLine = 80;
constexpr std::int64_t kReducedPerSignalOnRing = 320;

// The chips that take part.
struct Cluster {
  int devices = 1;
  int links = 1;
  int workers = 1;  // For each link and direction.
  bool is_ring = false;
};

class CollectiveWorker {
 public:
  CollectiveWorker(KernelSet& kernels, Cluster cluster, int chip, int direction, int link,
                   int index)
      : kernels_(kernels),
        cluster_(cluster),
        gathers_(kernels.op.function == "all_gather"),
        chip_(chip),
        is_forward_(direction > 0),
        first_core_(((2 * link) + (is_forward_ ? 0 : 1)) * (cluster.workers + muxes())),
        core_(core_in(kernels.op.grid, first_core_ + muxes() + index)),
        fabric_(kernels, chip, link,
                muxes() > 0 ? std::optional(core_in(kernels.op.grid, first_core_)) : std::nullopt),
        tiles_per_packet_(fabric_.tiles_per_packet()) {
    // Round a ring, each direction reduces half of every slice.
    const int halves = cluster_.is_ring && !gathers_ ? 2 : 1;
    slice_pages_ = (gathers_ ? kernels.inputs[0] : kernels.output()).pages();
    const std::int64_t lanes = std::int64_t{halves} * cluster_.links * cluster_.workers;
    const std::int64_t lane =
        ((((link * cluster_.workers) + index) * halves) + (is_forward_ ? 0 : halves - 1));
    first_page_ = slice_pages_ * lane / lanes;
    pages_ = (slice_pages_ * (lane + 1) / lanes) - first_page_;
    const std::int64_t packets = divide_up(pages_, tiles_per_packet_);
    // The few slices are the outer loop, and always run whole. A round is two packets, since even
    // the shortest sample must signal a reduced slice twice, as the whole does.
    const std::int64_t most = divide_up(divide_up(slice_pages_, lanes), tiles_per_packet_);
    if (packets > 0)
      packets_ =
          std::min(packets, 2 * kernels.loop(divide_up(most, 2), 1).rounds(divide_up(packets, 2)));
    const std::int64_t per_signal =
        gathers_ ? kGatheredPerSignal
                 : std::min(packets / 2,
                            cluster_.is_ring ? kReducedPerSignalOnRing : kReducedPerSignalOnLine);
    // A sample has as many signals as the whole, as far as it can.
    if (packets > 0)
      packets_per_signal_ = std::max<std::int64_t>(1, divide_up(per_signal * packets_, packets));
  }

  void write() {
    const int last = cluster_.devices - 1;
    const int behind = is_forward_ ? chip_ : last - chip_;
    int sent = gathers_ && behind < last ? behind + 1 : last - behind;
    int received = gathers_ || behind == 0 ? behind : sent + 1;
    if (cluster_.is_ring) sent = received = slices_round_ring();
    const int own = gathers_ || cluster_.is_ring ? 1 : sent + 1 - received;
    // A reduction's last slice stays, and so does an all-gather's own at the end of a line.
    const int handled =
        gathers_ ? std::max(sent, is_forward_ ? 1 : 0) : sent + std::min(1, received);

    DataKernel reader = kernels_.reader(core_, false, chip_);
    DataKernel sender = kernels_.writer(core_, false, chip_);
    std::optional<ComputeKernel> compute;
    if (!gathers_) compute.emplace(kernels_.compute(core_, chip_));
    const bool has_next = cluster_.is_ring || behind < last;
    if (has_next) meet_next(sender);
    for (int slice = 0; slice < handled; ++slice) {
      const bool awaits = slice >= own;
      for (std::int64_t packet = 0; packet < packets_; ++packet) {
        read(reader, slice, packet, awaits);
        if (compute) add(*compute, awaits, pages_of(packet));
        send(sender, slice, packet, slice < sent);
      }
    }
    received -= std::max(0, handled - own);
    const std::int64_t signals = received * divide_up(packets_, packets_per_signal_);
    if (signals > 0) reader->wait(semaphore(), signals);
    if (has_next) fabric_.disconnect(sender);
    sender->write_barrier();
  }

 private:
  // No chip may write into its neighbour's memory before that has started the op.
  void meet_next(DataKernel& sender) const {
    fabric_.connect(sender);
    fabric_.signal(sender, to_next(), is_forward_ ? "from before" : "from after", opposite_core());
    sender->wait(is_forward_ ? "from after" : "from before");
  }

  int slices_round_ring() const {
    return gathers_ ? (cluster_.devices - (is_forward_ ? 0 : 1)) / 2 : cluster_.devices - 1;
  }
  int muxes() const { return cluster_.workers > 1 ? 1 : 0; }
  device::FabricSend to_next() const { return fabric_.toward(is_forward_ ? 1 : -1, 1, 1); }
  // That of the worker which sends the other way.
  Core opposite_core() const {
    const std::int64_t own = (std::int64_t{core_.row} * kernels_.op.grid.column) + core_.column;
    return core_in(kernels_.op.grid,
                   own + (std::int64_t{is_forward_ ? 1 : -1} * (cluster_.workers + muxes())));
  }
  std::int64_t pages_of(std::int64_t packet) const {
    return std::min(tiles_per_packet_, pages_ - (packet * tiles_per_packet_));
  }
  const char* semaphore() const { return is_forward_ ? "forward" : "backward"; }
  std::int64_t page_of(const TensorSpec& tensor, int slice, std::int64_t packet,
                       std::int64_t i) const {
    return ((slice * slice_pages_) + first_page_ + (packet * tiles_per_packet_) + i) %
           tensor.pages();
  }

  void read(DataKernel& reader, int slice, std::int64_t packet, bool awaits) const {
    const PlacedTensor& input = kernels_.inputs[0];
    const PlacedTensor& arrived = gathers_ ? kernels_.output() : input;
    if (awaits && packet % packets_per_signal_ == 0) reader->wait(semaphore());
    reader->reserve("in");
    for (std::int64_t i = 0; i < pages_of(packet); ++i) {
      if (!awaits || !gathers_) reader.read(input, page_of(input, slice, packet, i));
      if (awaits) reader.read(arrived, page_of(arrived, slice + 1, packet, i));
    }
    reader->read_barrier();
    reader.push("in");
  }

  void add(ComputeKernel& compute, bool has_two, std::int64_t tiles) const {
    const DataType type = kernels_.output().type;
    compute->wait_front("in").reserve("out");
    if (has_two) compute.run({"add", Math::add, tiles, type, type, type, tiles});
    compute->pop("in").push("out");
  }

  void send(DataKernel& sender, int slice, std::int64_t packet, bool goes_on) const {
    const std::string queue = gathers_ ? "in" : "out";
    const PlacedTensor& target = gathers_ ? kernels_.output() : kernels_.inputs[0];
    sender->wait_front(queue);
    for (std::int64_t i = 0; i < pages_of(packet); ++i) {
      if (gathers_ ? is_forward_ && slice == 0 : !goes_on)
        sender.write(kernels_.output(), page_of(kernels_.output(), slice, packet, i));
    }
    if (goes_on)
      fabric_.send_pages(sender, to_next(), target, page_of(target, slice, packet, 0),
                         pages_of(packet));
    sender->flush();
    sender.pop(queue);
    if (!goes_on || ((packet + 1) % packets_per_signal_ != 0 && packet + 1 < packets_)) return;
    fabric_.signal(sender, to_next(), semaphore(), core_);
  }

  KernelSet& kernels_;
  Cluster cluster_;
  bool gathers_;
  int chip_;
  bool is_forward_;
  int first_core_;  // Of its link and direction.
  Core core_;
  FabricWorker fabric_;
  std::int64_t tiles_per_packet_;
  std::int64_t packets_per_signal_ = 1;
  std::int64_t pages_ = 0;
  std::int64_t slice_pages_ = 0;
  std::int64_t first_page_ = 0;
  std::int64_t packets_ = 0;  // Of each slice.
};

}  // namespace

void lower_forwarded_collective(KernelSet& kernels, int workers) {
  const device::ChipMesh& line = kernels.op.chips;
  if (std::int64_t{2} * line.links * (workers + 1) > area(kernels.op.grid))
    throw InputError("the collective has more workers than the grid has cores");
  for (int chip = 0; chip < line.columns; ++chip) {
    for (int lane = 0; lane < line.links * workers; ++lane) {
      for (const int direction : {1, -1}) {
        CollectiveWorker(kernels, {line.columns, line.links, workers, line.wraps}, chip, direction,
                         lane / workers, lane % workers)
            .write();
      }
    }
  }
}

}  // namespace npe::detail::ops
