#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "ops/op.hpp"
#include "program/assembler.hpp"
#include "program/kernel_costs.hpp"
#include "program/paced_kernel.hpp"

// What the op models share, as ttnn's kernels do.
namespace npe::detail::ops {

/// The rounds of an op's main loop, and of the loop within that, on its busiest core.
struct Rounds {
  std::int64_t outer = INT64_MAX;
  std::int64_t inner = INT64_MAX;
};

/// The `op.` entries of the kernel costs, with a note of which ones were used.
class OpCosts {
 public:
  OpCosts(const Op& op, const program::KernelCosts& costs) : op_(op), costs_(costs) {}

  /// Throws DeviceError if there is none of that name.
  double operator()(const std::string& name);
  // For one tile.
  double unpack(DataType type) { return by_type("unpack.", type); }
  double pack(DataType type) { return by_type("pack.", type); }
  double vector(VectorWork work);
  double vector_work();
  /// One trip through the engine, whose unpacker and packer work side by side.
  double pass(DataType from, DataType to) {
    return std::max(unpack(from), pack(to)) + (*this)("tile");
  }

  std::set<std::string> used;

 private:
  double by_type(const std::string& prefix, DataType type);

  const Op& op_;
  const program::KernelCosts& costs_;
};

class OpWriter;

/// A data-movement kernel.
class Mover : public program::PacedKernel {
 public:
  Mover(OpWriter& writer, Kernel kernel, Noc noc);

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
  TransferOptions direct_call(std::int64_t bytes);
  void read_from(const Place& place, std::int64_t bytes) {
    (*this)->read(place, bytes, direct_call(bytes));
  }
  /// Waits until its writes' data may be overwritten.
  void release_writes();
  /// Hand a queue's slot on: full to its consumer, and empty to its producer.
  void push(const std::string& queue);
  void pop(const std::string& queue);

 private:
  double cost(double& known, const char* name);

  OpWriter& writer_;
  double read_cycles_ = -1;  // Until it is first needed.
  double write_cycles_ = -1;
  double direct_cycles_ = -1;
  double queue_cycles_ = -1;
};

/// One core's part of the work: a run of units, or a rectangle of them.
struct Share {
  Core core;
  std::int64_t first = 0;
  std::int64_t count = 0;
  std::int64_t width = INT64_MAX;
  std::int64_t stride = 0;  ///< From one row of the rectangle to the next.

  std::int64_t unit(std::int64_t index) const {
    return first + (index / width * stride) + (index % width);
  }
};
using Shares = std::vector<Share>;

enum class CoreOrder : std::uint8_t { by_rows, by_columns };

/// As even as can be, with the larger shares first.
Shares split_evenly(std::int64_t units, Core grid, CoreOrder order);
/// Equal shares on as few cores as that needs, but for a shorter last one.
Shares split_into_blocks(std::int64_t units, Core grid, CoreOrder order);
/// Each core takes the pages of its own shard.
Shares split_by_shards(const Tensor& tensor);
std::int64_t largest_count(const Shares& shares);

/// A reader, an engine and a writer, each a unit at a time. Any may be missing.
struct Pipeline {
  using Stage = std::function<void(Mover&, const Share&, std::int64_t unit)>;
  Stage read;
  double compute_cycles = 0;
  Stage write;
  std::int64_t in_bytes = 0;  ///< Of a unit, in the queues.
  std::int64_t out_bytes = 0;
  std::int64_t depth = 2;
};

class OpWriter {
 public:
  /// Loops stop at `limit`, for a sample of a long op.
  OpWriter(const Op& call, const program::KernelCosts& costs, Rounds limit);

  /// How many of its `own` rounds a core runs, where the busiest one has `most`.
  std::int64_t outer_rounds(std::int64_t own, std::int64_t most) {
    return limited(own, most, limit_.outer, all_rounds.outer);
  }
  std::int64_t inner_rounds(std::int64_t own, std::int64_t most) {
    return limited(own, most, limit_.inner, all_rounds.inner);
  }

  void add_queue(const std::string& name, std::int64_t slots, std::int64_t slot_bytes);
  /// Each begins with the cost of its launch.
  Mover mover(Core core, const std::string& proc, Noc noc, double launch_cycles, int chip = 0);
  Mover reader(Core core, bool computes, int chip = 0) {
    return mover(core, "NCRISC", Noc::noc0, launch_cycles(computes), chip);
  }
  Mover writer(Core core, bool computes, int chip = 0) {
    return mover(core, "BRISC", Noc::noc1, launch_cycles(computes), chip);
  }
  program::PacedKernel engine(Core core, int chip = 0);
  void add_pipeline(const Shares& shares, const Pipeline& pipeline);

  /// Throws InputError for a variant of the op that no model covers.
  [[noreturn]] void refuse(std::string_view variant) const;

  const Op& op;
  OpCosts cost;
  program::Assembler assembler;
  std::vector<PlacedTensor> inputs;
  PlacedTensor output;

  bool keeps_output = true;  ///< False in a sample that only times the inner loop.
  Rounds all_rounds{1, 1};
  bool settles = true;            ///< Whether its first rounds are like the rest.
  std::int64_t buffer_bytes = 0;  ///< Of the queues, in each core's L1.
  std::string unmeasured_part;    ///< What the model has that no measurement vouches for.

 private:
  static std::int64_t limited(std::int64_t own, std::int64_t most, std::int64_t limit,
                              std::int64_t& longest);
  double launch_cycles(bool computes) {
    return cost("launch") + (computes ? cost("launch.beside_engine") : 0);
  }

  Rounds limit_;
};

// The models.
void write_matmul(OpWriter& writer);
void write_elementwise(OpWriter& writer);
void write_permute(OpWriter& writer);
void write_slice_or_concat(OpWriter& writer);
void write_tilize(OpWriter& writer);
void write_untilize(OpWriter& writer);
void write_to_sharded(OpWriter& writer);
void write_to_interleaved(OpWriter& writer);
void write_reshard(OpWriter& writer);
void write_norm(OpWriter& writer);
void write_collective(OpWriter& writer);

/// An element of an input, by its row and column, and how many follow it there in order.
struct Source {
  const PlacedTensor* tensor = nullptr;
  std::int64_t row = 0;
  std::int64_t column = 0;
  std::int64_t length = 0;
};
/// Each core reads its own shard of the output together, from where `source_of` says.
void gather_shards(OpWriter& writer,
                   const std::function<Source(std::int64_t row, std::int64_t column)>& source_of);

}  // namespace npe::detail::ops
