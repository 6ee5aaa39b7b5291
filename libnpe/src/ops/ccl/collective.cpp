// All-gather and reduce-scatter. On each chip, each link and direction has its workers, which share
// the tiles of a slice. A worker sends each slice to the next chip's memory, and tells its peer
// there, which reads it back to pass it on.

#include "ops/definition.hpp"

namespace npe::detail::ops {
namespace {

constexpr std::int64_t kMostPacketsPerSignal = 160;
constexpr std::int64_t kMostTilesPerPacket = 4;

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
        next_chip_((chip + direction + cluster_.devices) % cluster_.devices),
        link_(link),
        is_forward_(direction > 0),
        tiles_per_packet_(std::clamp<std::int64_t>(
            static_cast<std::int64_t>(kernels.op.device.constants.fabric_packet_bytes) /
                kernels.output().page_bytes(),
            1, kMostTilesPerPacket)) {
    const bool has_mux = cluster_.workers > 1;
    const int first = ((2 * link) + (is_forward_ ? 0 : 1)) * (cluster_.workers + (has_mux ? 1 : 0));
    core_ = core_in(kernels.op.grid, first + index + (has_mux ? 1 : 0));
    if (has_mux)
      mux_ = device::Mux{kernels.assembler.physical(core_in(kernels.op.grid, first), Noc::noc0),
                         Noc::noc0};

    // Round a ring, each direction reduces half of every slice.
    const int halves = cluster_.is_ring && !gathers_ ? 2 : 1;
    slice_pages_ = (gathers_ ? kernels.inputs[0] : kernels.output()).pages();
    const std::int64_t lanes = std::int64_t{halves} * cluster_.links * cluster_.workers;
    const std::int64_t lane =
        ((((link * cluster_.workers) + index) * halves) + (is_forward_ ? 0 : halves - 1));
    first_page_ = slice_pages_ * lane / lanes;
    const std::int64_t packets =
        divide_up((slice_pages_ * (lane + 1) / lanes) - first_page_, tiles_per_packet_);
    // The few slices are the outer loop, and always run whole.
    const std::int64_t most = divide_up(divide_up(slice_pages_, lanes), tiles_per_packet_);
    if (packets > 0) packets_ = kernels.loop(most, 1).rounds(packets);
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

    DataKernel reader = kernels_.reader(core_, false, chip_);
    DataKernel sender = kernels_.writer(core_, false, chip_);
    std::optional<ComputeKernel> compute;
    if (!gathers_) compute.emplace(kernels_.compute(core_, chip_));
    for (int slice = 0; slice < handled; ++slice) {
      const bool awaits = slice >= own;
      for (std::int64_t packet = 0; packet < packets_; ++packet) {
        read(reader, slice, packet, awaits);
        if (compute) add(*compute, awaits);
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
  std::int64_t page_of(const TensorSpec& tensor, int slice, std::int64_t packet,
                       std::int64_t i) const {
    return ((slice * slice_pages_) + first_page_ + (packet * tiles_per_packet_) + i) %
           tensor.pages();
  }

  void read(DataKernel& reader, int slice, std::int64_t packet, bool awaits) const {
    const PlacedTensor& input = kernels_.inputs[0];
    const PlacedTensor& arrived = gathers_ ? kernels_.output() : input;
    if (awaits && packet % kMostPacketsPerSignal == 0) reader->wait(semaphore());
    reader->reserve("in");
    for (std::int64_t i = 0; i < tiles_per_packet_; ++i) {
      if (!awaits || !gathers_) reader.read(input, page_of(input, slice, packet, i));
      if (awaits) reader.read(arrived, page_of(arrived, slice + 1, packet, i));
    }
    reader->read_barrier();
    reader.push("in");
  }

  void add(ComputeKernel& compute, bool has_two) const {
    const DataType type = kernels_.output().type;
    compute->wait_front("in").reserve("out");
    if (has_two)
      compute.run({"add", Math::add, tiles_per_packet_, type, type, type, tiles_per_packet_});
    compute->pop("in").push("out");
  }

  void send(DataKernel& sender, int slice, std::int64_t packet, bool goes_on) const {
    const std::string queue = gathers_ ? "in" : "out";
    const PlacedTensor& target = gathers_ ? kernels_.output() : kernels_.inputs[0];
    program::Assembler& assembler = kernels_.assembler;
    device::FabricSend data{0, device::ChipReach{next_chip_, link_}, mux_, {}};
    sender->wait_front(queue);
    for (std::int64_t i = 0; i < tiles_per_packet_; ++i) {
      const Place place = target.place(page_of(target, slice, packet, i));
      data.targets.push_back({assembler.physical(place, program::kRouterNoc), target.page_bytes()});
      if (gathers_ ? is_forward_ && slice == 0 : !goes_on)
        sender.write(kernels_.output(), page_of(kernels_.output(), slice, packet, i));
    }
    if (goes_on) assembler.send_packet(*sender, data, tiles_per_packet_ * target.page_bytes(), {});
    sender->flush();
    sender.pop(queue);
    if (!goes_on || ((packet + 1) % kMostPacketsPerSignal != 0 && packet + 1 < packets_)) return;
    data.targets = {{assembler.physical(core_, Noc::noc0)}};
    assembler.send_packet(*sender, data, program::kSignalBytes, {.signal = semaphore()});
  }

  KernelSet& kernels_;
  Cluster cluster_;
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

// ttnn doubles its workers each time that a link's bytes pass one of these.
std::int64_t usual_workers(const Launch& op) {
  constexpr std::array kGathering{4096.0, 262'144.0, HUGE_VAL};
  constexpr std::array kReducingOnLine{4096.0, 500'000.0, 4'000'000.0};
  constexpr std::array kReducingOnRing{4096.0, 1'048'576.0, 52'428'800.0};
  const device::ChipMesh& line = op.chips;
  const bool gathers = op.function == "all_gather";
  const TensorSpec& whole = gathers ? static_cast<const TensorSpec&>(op.output()) : op.inputs[0];
  const double bytes = as_real(whole.pages() * whole.page_bytes()) * (line.columns - 1) /
                       (line.columns * line.links * (line.wraps ? 2 : 1));
  const auto& reducing = line.wraps ? kReducingOnRing : kReducingOnLine;
  std::int64_t workers = 1;
  for (const double step : gathers ? kGathering : reducing) {
    if (bytes > step && 2 * line.links * ((2 * workers) + 1) <= area(op.grid)) workers *= 2;
  }
  return workers;
}

}  // namespace

struct Collective : Definition<Collective> {
  std::int64_t dim = -1;
  std::optional<std::int64_t> devices;  ///< By default all of the device's chips.
  std::optional<std::int64_t> links;    ///< By default the fabric's, as is the topology.
  std::optional<std::int64_t> workers;
  std::optional<std::string> topology;
  NPE_FIELDS(dim, devices, links, workers, topology)

  static Signature describe() {
    return {.functions = {"all_gather", "reduce_scatter"},
            .op_codes = {{"allgather", "all_gather"},
                         {"allgatherasync", "all_gather"},
                         {"reducescatter", "reduce_scatter"},
                         {"reducescatterminimalasync", "reduce_scatter"}},
            .positional = {"dim"},
            .report_keys =
                "dim dim_from_end num_links axis_num_links topology axis_topology cluster_axis "
                "ring_size num_devices num_workers_per_link semaphore barrier_semaphore "
                "using_persistent_buffers",
            .family = "collective"};
  }

  void from_report(ReportedCall& call) override {
    call.keep_inputs(1);
    dim = call.changed_dim();
    const auto [fewer, more] = std::minmax(call.op.inputs[0].shape[dim], call.output.shape[dim]);
    devices = more / fewer;
    // Since 0.81 these are given for each axis of the mesh.
    const auto along_axis = [&](const char* key, const char* by_axis) -> const Printed& {
      const std::vector<Printed>& axes = call.attributes[by_axis].items;
      const auto axis =
          static_cast<std::size_t>(call.attributes["cluster_axis"].integer().value_or(1));
      return axes.empty() ? call.attributes[key] : axes[std::min(axis, axes.size() - 1)];
    };
    const std::int64_t used_links =
        std::max<std::int64_t>(1, along_axis("num_links", "axis_num_links").integer().value_or(1));
    links = used_links;
    // One core of each link and direction is a mux.
    workers = call.attributes["num_workers_per_link"].integer();
    if (call.knows_cores)
      workers = std::max<std::int64_t>(1, divide_up(call.cores, 2 * used_links) - 1);
    topology = along_axis("topology", "axis_topology").name() == "ring" ? "ring" : "linear";
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const std::int64_t count = *(devices = devices.value_or(op.device.chip_count()));
    require(count >= 2 && count <= 64,
            "a collective needs 'devices' of at least 2, and at most 64");
    require(links.value_or(1) >= 1 && links.value_or(1) <= 8, "links: a collective has 1 to 8");
    require(workers.value_or(1) >= 1 && workers.value_or(1) <= 16,
            "workers: a collective has 1 to 16 for each link and direction");
    Shape shape = op.inputs[0].shape;
    std::int64_t& side = shape[op.dimension(dim)];
    if (op.function != "all_gather" && side % count != 0) {
      throw InputError(fmt::format("dimension {} of {} does not divide among {} devices",
                                   op.dimension(dim), shape, count));
    }
    side = op.function == "all_gather" ? side * count : side / count;
    return {op.like_first(shape)};
  }

  void choose(DeviceOp& op) override {
    const device::ChipMesh& mesh = op.device.mesh;
    // Dispatch over Ethernet keeps one link for itself.
    const int free_links = mesh.links - static_cast<int>(op.device.constants.ethernet_dispatch);
    op.chips = {1, static_cast<int>(devices.value_or(1)),
                static_cast<int>(links.value_or(std::max(1, free_links)))};
    const std::string shape = topology.value_or(mesh.wraps ? "ring" : "linear");
    at_place("topology", [&] { op.chips.wraps = position_among(shape, {"linear", "ring"}) == 1; });
    links = op.chips.links;
    topology = shape;
    workers = workers.value_or(usual_workers(op));
    if (op.chips.links > mesh.links)
      op.beyond_device = fmt::format("{} links between its chips", op.chips.links);
  }

  void check(const DeviceOp& op) const override {
    require(op.chips.columns <= op.device.chip_count(),
            fmt::format("the collective needs {} chips, and {} has {}", op.chips.columns,
                        op.device.name, op.device.chip_count()));
  }

  void lower(KernelSet& kernels) const override {
    const device::ChipMesh& line = kernels.op.chips;
    const Cluster cluster{line.columns, line.links, static_cast<int>(workers.value_or(1)),
                          line.wraps};
    if (!kernels.output().is_tiled) kernels.refuse("for row-major tensors");
    if (2 * cluster.links * (cluster.workers + 1) > area(kernels.op.grid))
      throw InputError("the collective has more workers than the grid has cores");
    constexpr std::int64_t kQueuedPackets = 3;
    const auto packet_bytes =
        static_cast<std::int64_t>(kernels.op.device.constants.fabric_packet_bytes);
    kernels.add_circular_buffer("in", kQueuedPackets, 2 * packet_bytes);
    kernels.add_circular_buffer("out", kQueuedPackets, packet_bytes);
    for (int chip = 0; chip < cluster.devices; ++chip) {
      for (int lane = 0; lane < cluster.links * cluster.workers; ++lane) {
        for (const int direction : {1, -1})
          CollectiveWorker(kernels, cluster, chip, direction, lane / cluster.workers,
                           lane % cluster.workers)
              .write();
      }
    }
  }
};

template std::shared_ptr<const Attributes> defaults_of<Collective>();

}  // namespace npe::detail::ops
