#include <fmt/format.h>

#include <algorithm>

#include "patterns/bench_writer.hpp"

namespace npe::detail::patterns {
namespace {

constexpr std::int64_t kQueuePages = 16;

// The cores meet at a barrier first, and leave it over a time that grows with their number.
std::string start_barrier(const BenchWriter& bench) {
  const int side = bench.spec.grid;
  return side > 0 && side <= 6
             ? fmt::format("start-barrier-{}.spread", side <= 3 ? "small" : "medium")
             : "start-barrier-full.spread";
}

// A copy hands each page from its reader to its writer.
void move_pages(program::PacedKernel& kernel, const PatternSpec& spec, std::int64_t core,
                bool reads, bool copies) {
  const std::int64_t pages = std::min(spec.count, kQueuePages);
  for (std::int64_t i = 0; i < spec.count; ++i) {
    if (copies) reads ? kernel->reserve("pages") : kernel->wait_front("pages");
    kernel.move(reads, Page{{spec.bytes}, (core * pages) + (i % pages)}, spec.bytes);
    if (copies) reads ? kernel->read_barrier().push("pages") : kernel->write_barrier().pop("pages");
  }
  if (!copies) kernel->read_barrier().write_barrier();
}

}  // namespace

Benchmark build_dram_pattern(BenchWriter& bench) {
  const PatternSpec& spec = bench.spec;
  const bool reads = spec.pattern.find("-from-") != std::string::npos;
  const bool interleaved = spec.pattern.ends_with("-all");
  const bool all_cores = spec.pattern.starts_with("dram-all-");
  const auto cores = all_cores ? bench.cores() : std::vector<Core>{{0, 0}};
  const KernelPlan plan{.costs = fmt::format("dram-{}-{}", interleaved ? "interleaved" : "sharded",
                                             reads ? "read" : "write"),
                        .noc = spec.noc.value_or(reads ? Noc::noc0 : Noc::noc1),
                        .start_spread = start_barrier(bench)};
  const int banks = std::max(1, bench.assembler.bank_count());
  bench.on_each(cores, plan, [&](program::PacedKernel& kernel, std::size_t index) {
    const int first_page = (cores[index].row * bench.grid().column) + cores[index].column;
    for (std::int64_t i = 0; i < spec.count; ++i) {
      // These kernels use the same address in every bank.
      kernel.move(reads, Page{{spec.bytes}, (first_page + (interleaved ? i : 0)) % banks},
                  spec.bytes);
    }
    kernel->read_barrier().write_barrier();
  });
  return bench.finish(all_cores);
}

Benchmark build_paged_pattern(BenchWriter& bench) {
  const PatternSpec& spec = bench.spec;
  const bool copies = spec.pattern == "dram-paged-copy";
  bench.assembler.add_queue("pages", std::min(spec.count, kQueuePages));

  for (const bool reads : {true, false}) {
    if (!copies && reads != (spec.pattern == "dram-paged-read")) continue;
    const Noc usual = reads ? Noc::noc0 : Noc::noc1;
    const KernelPlan plan{
        .costs = fmt::format("dram-{}-{}", copies ? "copy" : "paged", reads ? "read" : "write"),
        .noc = copies ? usual : spec.noc.value_or(usual),
        .proc = reads ? "NCRISC" : "BRISC",
        .start_spread = start_barrier(bench),
        .timed = !copies || reads != spec.time_writer};
    bench.on_each(bench.cores(), plan, [&](program::PacedKernel& kernel, std::size_t index) {
      move_pages(kernel, spec, static_cast<std::int64_t>(index), reads, copies);
    });
  }
  return bench.finish(true);
}

}  // namespace npe::detail::patterns
