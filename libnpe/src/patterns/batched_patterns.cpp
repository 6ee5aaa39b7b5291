#include <algorithm>

#include "patterns/bench_writer.hpp"

// ttnn's example ops: each core moves its own run of interleaved pages, a batch to a barrier.

namespace npe::detail::patterns {
namespace {

constexpr std::int64_t kQueuedBatches = 2;

std::vector<Core> placed_cores(const BenchWriter& bench) {
  const Placement place = bench.spec.place;
  if (place == Placement::grid) return bench.cores();
  const int count = std::min(bench.grid().column, bench.grid().row);
  std::vector<Core> cores(count);
  for (int i = 0; i < count; ++i)
    cores[i] = {place == Placement::column ? 0 : i, place == Placement::row ? 0 : i};
  return cores;
}

// Calls `body(first page, pages)` for each batch of a core.
template <class Body>
void for_each_batch(const PatternSpec& spec, std::size_t core, const Body& body) {
  for (std::int64_t pass = 0; pass < spec.passes; ++pass) {
    for (std::int64_t page = 0; page < spec.count; page += spec.batch)
      body((static_cast<std::int64_t>(core) * spec.count) + page,
           std::min(spec.batch, spec.count - page));
  }
}

// `queue` is empty where no other kernel takes or gives the pages.
void move_batches(program::PacedKernel& kernel, const PatternSpec& spec, std::size_t core,
                  bool reads, const Buffer& buffer, const std::string& queue, double batch_cycles) {
  for_each_batch(spec, core, [&](std::int64_t first, std::int64_t pages) {
    if (!queue.empty()) reads ? kernel->reserve(queue, pages) : kernel->wait_front(queue, pages);
    for (std::int64_t page = first; page < first + pages; ++page)
      kernel.move(reads, Page{buffer, page}, spec.bytes);
    reads ? kernel->read_barrier() : kernel->write_barrier();
    kernel.spend(batch_cycles);
    if (!queue.empty()) reads ? kernel->push(queue, pages) : kernel->pop(queue, pages);
  });
}

void add_relu(BenchWriter& bench, const std::vector<Core>& cores) {
  const double page_cycles = bench.cost("relu.page", 0);
  bench.on_each(cores, {.costs = "relu", .proc = "TRISC"},
                [&](program::PacedKernel& kernel, std::size_t) {
                  for (std::int64_t page = 0; page < bench.spec.passes * bench.spec.count; ++page) {
                    kernel->wait_front("in").reserve("out");
                    kernel.spend(page_cycles);
                    kernel->push("out").pop("in");
                  }
                });
}

}  // namespace

Benchmark build_batched_pattern(BenchWriter& bench) {
  const PatternSpec& spec = bench.spec;
  const bool computes = spec.pattern.ends_with("relu");
  const bool copies = computes || spec.pattern.ends_with("copy");
  const std::vector<Core> cores = placed_cores(bench);
  for (const char* queue : {"in", "out"})
    bench.assembler.add_queue(queue, kQueuedBatches * spec.batch);

  // The output is allocated straight after the input.
  const int banks = std::max(1, bench.assembler.bank_count());
  const Buffer input{spec.bytes};
  const Buffer output{
      spec.bytes, 1,
      program::page_address(0, spec.bytes, 1, (std::ssize(cores) * spec.count) + banks - 1, banks)};
  for (const bool reads : {true, false}) {
    if (!copies && reads != spec.pattern.ends_with("read")) continue;
    const Noc usual = reads ? Noc::noc0 : Noc::noc1;
    const KernelPlan plan{.costs = reads ? "dram-batched-read" : "dram-batched-write",
                          .noc = copies ? usual : spec.noc.value_or(usual),
                          .proc = reads ? "NCRISC" : "BRISC"};
    const std::string queue = computes && !reads ? "out" : "in";
    bench.on_each(cores, plan, [&](program::PacedKernel& kernel, std::size_t core) {
      move_batches(kernel, spec, core, reads, reads ? input : output, copies ? queue : "",
                   bench.cost("dram-batched.batch", 0));
    });
  }
  if (computes) add_relu(bench, cores);
  return bench.finish(true);
}

}  // namespace npe::detail::patterns
