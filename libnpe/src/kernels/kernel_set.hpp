#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "kernels/costs.hpp"
#include "kernels/work_split.hpp"
#include "program/assembler.hpp"
#include "program/loop_nest.hpp"
#include "program/paced_kernel.hpp"
#include "tensor/placement.hpp"

// What the op models share, as ttnn's kernels do.
namespace npe::detail::kernels {

using program::PacedKernel, tensor::PlacedTensor;

/// A data-movement kernel: a reader or a writer.
class DataKernel : public PacedKernel {
 public:
  DataKernel(const Launch& op, OpCosts& cost, Kernel kernel, Core core, Noc noc)
      : PacedKernel(kernel, 0, 0, noc), op_(op), cost_(cost), core_(core) {}

  void read(const PlacedTensor& tensor, std::int64_t page) {
    move(true, tensor, page, 0, tensor.page_bytes());
  }
  void write(const PlacedTensor& tensor, std::int64_t page) {
    move(false, tensor, page, 0, tensor.page_bytes());
  }
  /// Part of a page.
  void move(bool reads, const PlacedTensor& tensor, std::int64_t page, std::int64_t offset_bytes,
            std::int64_t bytes);
  /// Part of a row of a row-major tensor, which may lie in several shards.
  void move_row(bool reads, const PlacedTensor& tensor, std::int64_t row, std::int64_t column,
                std::int64_t elements);
  /// The options of a call whose address needs no working out.
  TransferOptions direct_call(std::int64_t bytes) { return call(bytes, cost_("direct_call")); }
  void read_from(const Place& place, std::int64_t bytes) {
    (*this)->read(place, bytes, direct_call(bytes));
  }
  /// `count` reads of `bytes` each from its own core, at `call_cycles` apiece. They pass no router,
  /// so one transfer beside the calls takes as long, and is far quicker to simulate.
  void read_own(std::int64_t count, std::int64_t bytes, double call_cycles);
  /// Clears memory as ttnn's kernels do, by reading the zeros that each core keeps.
  void fill_zeros(std::int64_t bytes);
  /// Waits until its writes' data may be overwritten.
  void release_writes();
  /// Hand a circular buffer's slot on: full to its consumer, and empty to its producer.
  void push(const std::string& buffer, std::int64_t slots = 1);
  void pop(const std::string& buffer, std::int64_t slots = 1);

 private:
  const Launch& op_;
  OpCosts& cost_;
  Core core_;
};

/// A core's three compute threads, as one processor.
class ComputeKernel : public PacedKernel {
 public:
  ComputeKernel(OpCosts& cost, Kernel kernel) : PacedKernel(kernel, 0, 0, Noc::noc0), cost_(cost) {}

  /// A pass that follows another waits for its last tiles, and sets the threads up anew. The first
  /// time, its code must be fetched too.
  void run(const Pass& pass);
  void run(std::span<const Pass> passes) {
    for (const Pass& pass : passes) run(pass);
  }

 private:
  OpCosts& cost_;
  std::vector<std::string_view> fetched_;
  std::string_view latest_;
};

/// A reader, a compute kernel and a writer, each a unit at a time. Any may be missing.
struct Pipeline {
  using Stage = std::function<void(DataKernel&, const Share&, std::int64_t unit)>;
  Stage read;
  std::vector<Pass> passes;
  Stage write;
  std::int64_t in_bytes = 0;  ///< Of a unit, in the circular buffers.
  std::int64_t out_bytes = 0;
  std::int64_t depth = 2;
  double fill_cycles = 0;  ///< Of a constant that the writer makes, and the compute kernel awaits.
};

/// The kernels of one op on all its cores, as its model writes them.
class KernelSet {
 public:
  KernelSet(const Launch& launch, const program::KernelCosts& costs, program::LoopNest& nest);

  /// A loop within `depth` others, whose busiest core runs `most_rounds`.
  program::Loop loop(std::int64_t most_rounds, std::size_t depth = 0) {
    return loops.loop(most_rounds, depth);
  }
  void add_circular_buffer(const std::string& name, std::int64_t slots, std::int64_t slot_bytes);
  /// Each begins with the cost of its launch.
  DataKernel data_kernel(Core core, const std::string& proc, Noc noc, double launch_cycles,
                         int chip = 0);
  DataKernel reader(Core core, bool computes, int chip = 0) {
    return data_kernel(core, "NCRISC", Noc::noc0, launch_cycles(computes), chip);
  }
  DataKernel writer(Core core, bool computes, int chip = 0) {
    return data_kernel(core, "BRISC", Noc::noc1, launch_cycles(computes), chip);
  }
  ComputeKernel compute(Core core, int chip = 0);
  /// Its units are the outermost loop.
  void add_pipeline(const Shares& shares, const Pipeline& pipeline);

  /// Throws InputError for a variant of the op that no model covers.
  [[noreturn]] void refuse(std::string_view variant) const;
  /// The program, in which the cores of a traced op start one after another. Only once.
  program::Program finish();

  /// The input that has ttnn's `name`, or null.
  const PlacedTensor* input(std::string_view name) const {
    const Input* found = op.input(name);
    return found ? &inputs[found - op.inputs.data()] : nullptr;
  }
  const PlacedTensor& output() const { return outputs.front(); }

  const Launch& op;
  program::LoopNest& loops;
  OpCosts cost;
  program::Assembler assembler;
  std::vector<PlacedTensor> inputs;
  std::vector<PlacedTensor> outputs;
  std::int64_t buffer_bytes = 0;  ///< Of the circular buffers, in each core's L1.
  std::string unmeasured_part;    ///< What the model has that no measurement vouches for.

 private:
  double launch_cycles(bool computes) {
    return cost("launch") + (computes ? cost("launch.beside_engine") : 0);
  }
};

}  // namespace npe::detail::kernels
