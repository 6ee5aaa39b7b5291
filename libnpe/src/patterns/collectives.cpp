#include <fmt/format.h>

#include <algorithm>

#include "patterns/bench_writer.hpp"

// Collectives as pipelines between neighbouring chips. Each link and direction has its workers,
// which share the chunks of a shard, and pass each on once they are told that it has arrived.
// Adding chunks up takes no time. A mesh runs lines along its rows and then its columns.

namespace npe::detail::patterns {
namespace {

// A signal stalls the router that delivers it, so ttnn sends one for a group of chunks. A shard
// has several groups, or a chip would wait for all of it before passing any on.
constexpr std::int64_t kMostChunksPerSignal = 32;
constexpr std::int64_t kSignalsPerShard = 4;

struct Phase {
  bool gathers = true;
  bool along_row = true;
  std::int64_t chunks_per_shard = 0;
};

// What one chip does in one direction of a phase, in shards.
struct Duty {
  std::int64_t sent = 0;
  std::int64_t own = 0;  // Sent without waiting for anything.
  std::int64_t received = 0;
};

// One worker's place in the collective. Its peers on the other chips have the same.
struct Lane {
  int direction = 1;
  int link = 0;
  int index = 0;  // Among those that share a shard,
  int count = 1;  // of which there are this many.
  Core core;
  Noc noc = Noc::noc0;
  std::optional<Core> mux;
};

ChipShape shape_of(const PatternSpec& spec) { return spec.shape.value_or(ChipShape::ring); }

Duty duty_of(const Phase& phase, int position, int length, bool ring) {
  if (ring) return {length - 1, 1, length - 1};
  const int ahead = length - 1 - position;
  if (phase.gathers) return {ahead > 0 ? position + 1 : 0, 1, position};
  return {ahead, position == 0 ? ahead : 0, position == 0 ? 0 : ahead + 1};
}

std::vector<Phase> phases_of(const PatternSpec& spec, const device::ChipMesh& mesh) {
  const bool uses_both = !spec.axis && mesh.rows > 1;
  std::vector<Phase> phases;
  for (const bool gathers : {false, true}) {
    if (spec.pattern == (gathers ? "reduce-scatter" : "all-gather")) continue;
    const Phase columns{gathers, false, spec.count * mesh.columns};
    if (uses_both && !gathers) phases.push_back(columns);
    phases.push_back({gathers, spec.axis != 0, spec.count});
    if (uses_both && gathers) phases.push_back(columns);
  }
  return phases;
}

// A core's two processors serve the two directions. Several workers reach a link through a mux.
std::vector<Lane> lanes_of(const BenchWriter& bench) {
  const PatternSpec& spec = bench.spec;
  const int per_direction = spec.links * spec.workers;
  const bool halves = shape_of(spec) == ChipShape::two_way_ring;
  const int columns = bench.assembler.grid().column;
  const auto core = [&](int index) { return Core{index % columns, index / columns}; };
  std::vector<Lane> lanes;
  for (int back = 0; back < (shape_of(spec) == ChipShape::ring ? 1 : 2); ++back) {
    for (int worker = 0; worker < per_direction; ++worker) {
      const int link = worker % spec.links;
      lanes.push_back({1 - (2 * back),
                       link,
                       halves ? (2 * worker) + back : worker,
                       per_direction * (halves ? 2 : 1),
                       core(worker),
                       static_cast<Noc>(back),
                       {}});
      if (spec.workers > 1) lanes.back().mux = core(per_direction + (2 * link) + back);
    }
  }
  return lanes;
}

void write_phase(BenchWriter& bench, program::PacedKernel& kernel, int chip, const Lane& lane,
                 const Phase& phase, const std::string& semaphore) {
  program::Assembler& assembler = bench.assembler;
  const device::ChipMesh& mesh = assembler.system().device.mesh;
  const int length = phase.along_row ? mesh.columns : mesh.rows;
  const int stride = phase.along_row ? 1 : mesh.columns;
  const int position = chip / stride % length;
  const int next = chip + ((((position + lane.direction + length) % length) - position) * stride);
  const Duty duty =
      duty_of(phase, lane.direction > 0 ? position : length - 1 - position, length, mesh.wraps);
  device::FabricSend send{
      0, device::ChipReach{next, lane.link}, {}, {{assembler.physical(lane.core, lane.noc)}}};
  if (lane.mux) send.mux = device::Mux{assembler.physical(*lane.mux, lane.noc), lane.noc};

  const std::int64_t chunks = (phase.chunks_per_shard + lane.count - 1 - lane.index) / lane.count;
  const std::int64_t group =
      std::clamp<std::int64_t>(chunks / kSignalsPerShard, 1, kMostChunksPerSignal);
  std::int64_t awaited = duty.received * ((chunks + group - 1) / group);
  for (std::int64_t i = 0; i < duty.sent * chunks; ++i) {
    const std::int64_t chunk = i % chunks;
    if (i >= duty.own * chunks && chunk % group == 0) {
      kernel->wait(semaphore);
      --awaited;
    }
    const bool signals = (chunk + 1) % group == 0 || chunk + 1 == chunks;
    TransferOptions options{.noc = lane.noc};
    if (signals) options.signal = semaphore;
    kernel.count(bench.spec.bytes);
    assembler.send_data(*kernel, send, bench.spec.bytes, options);
  }
  if (awaited > 0) kernel->wait(semaphore, awaited);
}

}  // namespace

device::System collective_system(device::Device device, const PatternSpec& spec) {
  const ChipShape shape = shape_of(spec);
  if (shape > ChipShape::two_way_ring)
    throw InputError("a collective's shape is line, ring, two-way-ring or mesh");
  if (spec.axis && shape == ChipShape::mesh)
    throw InputError("a collective along one axis is a line, ring or two-way-ring, not a mesh");
  device::ChipMesh mesh = mesh_for(device, spec);
  if (!spec.axis && shape != ChipShape::mesh) mesh = {1, mesh.rows * mesh.columns, spec.links};
  if (mesh.rows > mesh.columns && !spec.axis) std::swap(mesh.rows, mesh.columns);
  if (spec.axis == 0 && mesh.rows == 1)
    throw InputError("the chips stand in one row, so axis 0 has nothing to join; use axis 1");
  mesh.wraps = shape == ChipShape::ring || shape == ChipShape::two_way_ring;
  check_links(device, mesh);
  device.mesh = mesh;
  return device::make_system(std::move(device));
}

Benchmark build_collective(BenchWriter& bench) {
  const device::ChipMesh& mesh = bench.assembler.system().device.mesh;
  const auto phases = phases_of(bench.spec, mesh);
  const auto lanes = lanes_of(bench);
  for (int chip = 0; chip < mesh.rows * mesh.columns; ++chip) {
    for (const Lane& lane : lanes) {
      const KernelPlan plan{
          .costs = "", .proc = lane.direction > 0 ? "NCRISC" : "BRISC", .chip = chip};
      bench.on_each({lane.core}, plan, [&](program::PacedKernel& kernel, std::size_t) {
        for (std::size_t i = 0; i < phases.size(); ++i) {
          if (i > 0 && !mesh.wraps) {  // A phase needs what arrived from both directions.
            kernel->signal(fmt::format("done {}", lane.direction), lane.core, {.noc = lane.noc});
            kernel->wait(fmt::format("done {}", -lane.direction));
          }
          write_phase(bench, kernel, chip, lane, phases[i],
                      fmt::format("chunks {} {}", i, lane.direction));
        }
        kernel->write_barrier();
      });
    }
  }
  return bench.finish(true);
}

}  // namespace npe::detail::patterns
