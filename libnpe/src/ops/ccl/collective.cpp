// All-gather and reduce-scatter, and all-reduce, which is one after the other.

#include "ops/ccl/cluster.hpp"
#include "ops/change.hpp"
#include "ops/definition.hpp"

namespace npe::detail::ops {
namespace {

std::int64_t bytes_of(const TensorSpec& spec) { return spec.pages() * spec.page_bytes(); }

bool is_usually_direct(const DeviceOp& op) {
  constexpr std::int64_t kLargestOneShotBytes = 512 << 10;
  const TensorSpec& input = op.inputs[0];
  if (op.target.data().release < kernels::kNewestRelease) return false;
  if (op.function != "all_gather")
    return op.chips.wraps && op.chips.columns > 2 && bytes_of(input) <= kLargestOneShotBytes;
  if (op.device.arch != "blackhole")
    return !op.chips.wraps || input.pages() < (input.page_bytes() >= 4096 ? 20 : 64);
  // On Blackhole it multicasts up to a megabyte for each link, and less or more with the pages'
  // size.
  const double page_ratio = as_real(input.page_bytes()) / 2048;
  const std::int64_t element_bytes = std::max<std::int64_t>(1, input.element_bytes());
  return as_real(op.output().height() * op.output().width() * element_bytes) / op.chips.links <
         std::min(4e6, page_ratio * page_ratio * 1e6);
}

std::int64_t usual_gathering_workers(const Launch& op) {
  const double link_bytes = as_real(bytes_of(op.output())) / op.chips.links;
  std::int64_t workers = 2;
  if (op.device.arch == "blackhole" && link_bytes < 750'000) workers = 1;
  if (op.device.arch == "blackhole" && link_bytes >= 4e6 && op.output().page_bytes() >= 1536)
    workers = link_bytes >= 20e6 ? 12 : 8;
  return std::clamp<std::int64_t>((area(op.grid) / op.chips.links / 2) - 1, 1, workers);
}

// ttnn doubles its workers each time that a link's bytes pass one of these.
std::int64_t usual_workers(const DeviceOp& op) {
  if (op.function == "all_gather" && op.target.data().release >= kernels::kNewestRelease)
    return usual_gathering_workers(op);
  constexpr std::array kGathering{4096.0, 262'144.0, HUGE_VAL};
  constexpr std::array kReducingOnLine{4096.0, 500'000.0, 4'000'000.0};
  constexpr std::array kReducingOnRing{4096.0, 1'048'576.0, 52'428'800.0};
  const device::ChipMesh& line = op.chips;
  const bool gathers = op.function == "all_gather";
  const TensorSpec& whole = gathers ? static_cast<const TensorSpec&>(op.output()) : op.inputs[0];
  const double bytes = as_real(bytes_of(whole)) * (line.columns - 1) /
                       (line.columns * line.links * (line.wraps ? 2 : 1));
  const auto& reducing = line.wraps ? kReducingOnRing : kReducingOnLine;
  std::int64_t workers = 1;
  for (const double step : gathers ? kGathering : reducing) {
    if (bytes > step && 2 * line.links * ((2 * workers) + 1) <= area(op.grid)) workers *= 2;
  }
  return workers;
}

// Dispatch over Ethernet keeps one link for itself.
int free_links(const Launch& op) {
  return std::max(1,
                  op.device.mesh.links - static_cast<int>(op.device.constants.ethernet_dispatch));
}

}  // namespace

struct Collective : Definition<Collective> {
  std::int64_t dim = -1;
  std::optional<std::int64_t> devices;  ///< By default all of the device's chips.
  std::optional<std::int64_t> links;    ///< By default the fabric's, as is the topology.
  std::optional<std::int64_t> workers;
  std::optional<std::string> topology;
  std::optional<bool> direct;  ///< It multicasts, or is one shot, and then has no `workers`.
  NPE_FIELDS(dim, devices, links, workers, topology, direct)

  static Signature describe() {
    return {.functions = {"all_gather", "reduce_scatter", "all_reduce"},
            .op_codes = {{"allgather", "all_gather"},
                         {"allgatherasync", "all_gather"},
                         {"reducescatter", "reduce_scatter"},
                         {"reducescatterminimaldirect", "reduce_scatter"},
                         {"reducescatterminimalasync", "reduce_scatter"}},
            .positional = {"dim"},
            .report_keys =
                "dim dim_from_end num_links axis_num_links topology axis_topology cluster_axis "
                "ring_size num_devices num_workers_per_link semaphore barrier_semaphore "
                "using_persistent_buffers",
            .family = "collective",
            .config_keys = {"links", "workers"}};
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
    // Only a direct one has a single core for each link.
    direct = call.runs("Multicast") || call.runs("multicast_") || call.runs("Direct") ||
             (call.knows_cores && call.cores == used_links && call.attributes["axis_topology"]);
    if (direct == true) workers.reset();
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const std::int64_t count = *(devices = devices.value_or(op.device.chip_count()));
    require(count >= 2 && count <= 64,
            "a collective needs 'devices' of at least 2, and at most 64");
    require(links.value_or(1) >= 1 && links.value_or(1) <= 8, "links: a collective has 1 to 8");
    require(workers.value_or(1) >= 1 && workers.value_or(1) <= 16,
            "workers: a collective has 1 to 16 for each link and direction");
    Shape shape = op.inputs[0].shape;
    if (op.function == "all_reduce") return {op.inputs[0]};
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
    op.chips = {1, static_cast<int>(devices.value_or(1)),
                static_cast<int>(links.value_or(free_links(op)))};
    const std::string shape = topology.value_or(mesh.wraps ? "ring" : "linear");
    at_place("topology", [&] { op.chips.wraps = position_among(shape, {"linear", "ring"}) == 1; });
    links = op.chips.links;
    topology = shape;
    if (op.function != "all_reduce") direct = direct.value_or(!workers && is_usually_direct(op));
    if (direct == false) workers = workers.value_or(usual_workers(op));
    if (op.chips.links > mesh.links)
      op.beyond_device = fmt::format("{} links between its chips", op.chips.links);
  }

  void check(const DeviceOp& op) const override {
    require(op.chips.columns <= op.device.chip_count(),
            fmt::format("the collective needs {} chips, and {} has {}", op.chips.columns,
                        op.device.name, op.device.chip_count()));
  }

  // It scatters along the last dimension whose pages the chips can share evenly.
  std::vector<Op> parts(const DeviceOp& op) const override {
    if (op.function != "all_reduce") return {};
    const Shape pages = op.inputs[0].page_shape();
    const auto found = std::ranges::find_if(std::views::reverse(pages), [&](std::int64_t side) {
      return side % op.chips.columns == 0;
    });
    require(found != pages.rend(),
            "all_reduce has no model unless the chips can share the tiles of one dimension evenly");
    const auto own = std::make_shared<Collective>(*this);
    own->dim = -1 - (found - pages.rbegin());
    Op scatter = op.part("reduce_scatter", op.inputs);
    scatter.attributes = own;
    Op gather = op.part("all_gather", {{DeviceOp(scatter, op.target, op.origin).output()}});
    gather.attributes = own;
    gather.outputs[0].memory = op.output().memory;
    return {scatter, gather};
  }

  void change(const Change& change, const DeviceOp& before, Op& after) override {
    if (!has_config_for(change, signature())) return Attributes::change(change, before, after);
    if (const auto given = config_value(change, "links")) links = given;
    if (const auto given = config_value(change, "workers"))
      std::tie(workers, direct) = std::pair(given, false);
  }

  // Its tensors stay where they are, since ttnn puts buffers of its own beside them. The newest
  // all_gather takes neither links nor workers from its caller, and all_reduce no workers.
  std::vector<Candidate> candidates(const DeviceOp& op, const Freedom& /*freedom*/) const override {
    std::vector<Candidate> found;
    if (op.function == "all_gather" && op.target.data().release >= kernels::kNewestRelease)
      return found;
    const int most_links = std::max(op.chips.links, free_links(op));
    if (op.function == "all_reduce") return {{{.config = {{"links", most_links}}}}};
    for (const int count : {1, 2, 4, 8}) {
      if (2 * most_links * (count + 1) <= area(op.grid))
        found.push_back({{.config = {{"links", most_links}, {"workers", count}}}});
    }
    return found;
  }

  void lower(KernelSet& kernels) const override {
    if (!kernels.output().is_tiled) kernels.refuse("for row-major tensors");
    constexpr std::int64_t kQueuedPackets = 3;
    const auto packet_bytes =
        static_cast<std::int64_t>(kernels.op.device.constants.fabric_packet_bytes);
    kernels.add_circular_buffer("in", kQueuedPackets, 2 * packet_bytes);
    kernels.add_circular_buffer("out", kQueuedPackets, packet_bytes);
    if (direct != true)
      return lower_forwarded_collective(kernels, static_cast<int>(workers.value_or(1)));
    kernels.op.function == "all_gather" ? lower_multicast_gather(kernels)
                                        : lower_one_shot_scatter(kernels);
  }
};

template std::shared_ptr<const Attributes> defaults_of<Collective>();

}  // namespace npe::detail::ops
