#include <fmt/format.h>

#include <cmath>

#include "patterns/bench_writer.hpp"

// Collectives as pipelines between neighbouring chips: one worker per chip passes on each chunk as
// soon as it has it. Adding chunks up takes no time. A ring sends one way round; a line sends both
// ways, from two processors; a mesh runs lines along its rows and then its columns.

namespace npe::detail {
namespace {

constexpr Core kWorker{0, 0};
constexpr int kDefaultChips = 8;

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

Duty duty_of(const Phase& phase, int position, int length, bool ring) {
  if (ring) return {length - 1, 1, length - 1};
  const int ahead = length - 1 - position;
  if (phase.gathers) return {ahead > 0 ? position + 1 : 0, 1, position};
  return {ahead, position == 0 ? ahead : 0, position == 0 ? 0 : ahead + 1};
}

std::vector<Phase> phases_of(const PatternSpec& spec, const ChipMesh& mesh) {
  std::vector<Phase> phases;
  for (const bool gathers : {false, true}) {
    if (spec.pattern == (gathers ? "reduce-scatter" : "all-gather")) continue;
    const Phase rows{gathers, true, spec.count};
    const Phase columns{gathers, false, spec.count * mesh.columns};
    if (mesh.rows > 1 && !gathers) phases.push_back(columns);
    phases.push_back(rows);
    if (mesh.rows > 1 && gathers) phases.push_back(columns);
  }
  return phases;
}

void write_phase(PacedKernel& kernel, const PatternSpec& spec, const ChipMesh& mesh, int chip,
                 const Phase& phase, int direction, const std::string& semaphore) {
  const int length = phase.along_row ? mesh.columns : mesh.rows;
  const int stride = phase.along_row ? 1 : mesh.columns;
  const int position = chip / stride % length;
  const int next = chip + ((((position + direction + length) % length) - position) * stride);
  const Duty duty =
      duty_of(phase, direction > 0 ? position : length - 1 - position, length, mesh.wraps);
  std::int64_t awaited = duty.received * phase.chunks_per_shard;
  for (std::int64_t chunk = 0; chunk < duty.sent * phase.chunks_per_shard; ++chunk) {
    if (chunk >= duty.own * phase.chunks_per_shard) {
      kernel->wait(semaphore);
      --awaited;
    }
    TransferOptions options = kernel.call(spec.bytes);
    options.signal = semaphore;
    kernel->send(next, kWorker, spec.bytes, options);
  }
  if (awaited > 0) kernel->wait(semaphore, awaited);
}

}  // namespace

Device with_chip_shape(Device device, const PatternSpec& spec) {
  const int own_count = device.chip_count() > 1 ? device.chip_count() : kDefaultChips;
  const int chips = spec.chips > 0 ? spec.chips : own_count;
  int rows = spec.shape == ChipShape::mesh ? static_cast<int>(std::sqrt(chips)) : 1;
  while (chips % rows != 0) --rows;
  if (device.ethernet_channels.size() < 4) {
    throw InputError(
        fmt::format("collectives need 4 Ethernet channels, which {} lacks", device.name));
  }
  device.mesh = {rows, chips / rows, 1, spec.shape == ChipShape::ring};
  return device;
}

Benchmark build_collective(BenchWriter& bench) {
  const ChipMesh& mesh = bench.assembler.system().device.mesh;
  const auto phases = phases_of(bench.spec, mesh);
  for (int chip = 0; chip < mesh.rows * mesh.columns; ++chip) {
    for (const int direction : {1, -1}) {
      if (mesh.wraps && direction < 0) continue;
      const KernelPlan plan{.costs = "",
                            .noc = direction > 0 ? Noc::noc0 : Noc::noc1,
                            .proc = direction > 0 ? "NCRISC" : "BRISC",
                            .chip = chip};
      bench.on_each({kWorker}, plan, [&](PacedKernel& kernel, std::size_t) {
        for (std::size_t i = 0; i < phases.size(); ++i) {
          if (i > 0 && !mesh.wraps) {  // A phase needs what arrived from both directions.
            kernel->signal(fmt::format("done {}", direction), kWorker, {.noc = plan.noc});
            kernel->wait(fmt::format("done {}", -direction));
          }
          write_phase(kernel, bench.spec, mesh, chip, phases[i], direction,
                      fmt::format("chunks {} {}", i, direction));
        }
        kernel->write_barrier();
      });
    }
  }
  return bench.finish(true);
}

}  // namespace npe::detail
