// The layouts and precisions that the search tries for a matmul, each with its likeliest configs.

#include "ops/change.hpp"
#include "ops/layouts.hpp"
#include "ops/matmul/config_list.hpp"
#include "support/fields.hpp"

namespace npe::detail::ops {
namespace {

class LayoutLister {
 public:
  LayoutLister(const DeviceOp& op, const MatmulConfig& own, const Freedom& freedom,
               std::vector<Candidate>& found)
      : given_(op),
        op_(op),
        own_(own),
        freedom_(freedom),
        found_(found),
        traffic_(op.device, op.grid) {}

  // HiFi2 multiplies all the bits that bfloat8_b has.
  bool lower_precision() {
    const bool narrows = freedom_.lays_out_weights && op_.inputs[1].batches() == 1 &&
                         op_.inputs[1].element_bytes() > 1;
    if (narrows) op_.inputs[1].type = DataType::bfloat8_b;
    op_.fidelity = std::min(op_.fidelity, Fidelity::hifi2);
    return narrows || op_.fidelity != given_.fidelity;
  }

  void list() {
    const TensorSpec& a = given_.inputs[0];
    if (!freedom_.moves_tensors)
      return add(a.memory, given_.inputs[1].memory, given_.output().memory);
    std::vector<MemoryConfig> firsts = interleavings();
    if (!own_.transposes[0]) {
      for (const MemoryConfig& memory : shardings_of(a, given_, freedom_)) firsts.push_back(memory);
    }
    for (const MemoryConfig& first : firsts) {
      for (const MemoryConfig& second : seconds_for(first)) {
        for (const MemoryConfig& output : outputs_for(first)) add(first, second, output);
      }
      add_dram_sharded(first);
    }
  }

 private:
  // Weights never move to L1, where no model has room for all of its own.
  std::vector<MemoryConfig> seconds_for(const MemoryConfig& first) const {
    const TensorSpec& b = given_.inputs[1];
    if (b.batches() == 1) {
      const bool leaves_banks = b.is_sharded() && !b.memory.is_l1;
      if (!leaves_banks) return {b.memory};
      return freedom_.lays_out_weights ? std::vector{MemoryConfig{}} : std::vector<MemoryConfig>{};
    }
    std::vector<MemoryConfig> seconds = interleavings();
    const std::int64_t batch_height = given_.inputs[0].batch_height();
    if (first.sharding == Sharding::height && first.shard_height % batch_height == 0 &&
        !own_.transposes[1]) {
      MemoryConfig& alike = seconds.emplace_back(first);
      alike.shard_height = first.shard_height / batch_height * b.batch_height();
      alike.shard_width = b.width();
    }
    return seconds;
  }

  static std::vector<MemoryConfig> outputs_for(const MemoryConfig& first) {
    std::vector<MemoryConfig> outputs = interleavings();
    for (const Sharding sharding : {Sharding::height, Sharding::width, Sharding::block}) {
      if (first.sharding == sharding || first.sharding == Sharding::interleaved)
        outputs.push_back({.is_l1 = true, .sharding = sharding, .by_columns = first.by_columns});
    }
    return outputs;
  }

  // Each bank holds a shard of the weights, and of the bias that is read with them.
  MemoryConfig in_banks(const TensorSpec& spec) const {
    TensorSpec there{spec.shape, spec.type, true, {false, Sharding::width}};
    there.complete({static_cast<int>(op_.device.dram_banks().size()), 1});
    return there.memory;
  }

  void add_dram_sharded(const MemoryConfig& first) {
    const TensorSpec& b = given_.inputs[1];
    if (first.sharding != Sharding::width || given_.inputs[0].page_rows() != 1 || b.batches() > 1 ||
        own_.transposes[1] || op_.device.dram_banks().empty() ||
        (!freedom_.lays_out_weights && (!b.is_sharded() || b.memory.is_l1)))
      return;
    const MemoryConfig second = freedom_.lays_out_weights ? in_banks(b) : b.memory;
    std::vector<std::int64_t> widths{divide_up(b.page_columns(), first.core_count())};
    for (const MemoryConfig& memory : shardings_of(given_.output(), given_, {})) {
      // The output's shards fill the grid row by row.
      const Core cores = memory.bounds().size();
      if (memory.sharding == Sharding::width && (cores.column == op_.grid.column || cores.row == 1))
        add_once(widths, memory.shard_width / kTileSide);
    }
    for (const std::int64_t width : widths)
      add(first, second, {true, Sharding::width, {}, kTileSide, width * kTileSide});
  }

  std::vector<MatmulKind> kinds() const {
    const TensorSpec& b = op_.inputs[1];
    if (b.is_sharded() && !b.memory.is_l1 &&
        (own_.kind == MatmulKind::dram_sharded || b.memory != given_.inputs[1].memory))
      return {MatmulKind::dram_sharded};
    if (b.is_in_shards_of_l1() && b.batches() > 1) return {MatmulKind::reuse};
    std::vector kinds{MatmulKind::two_d, MatmulKind::one_d, MatmulKind::reuse};
    if (b.is_sharded() && !b.memory.is_l1) kinds.push_back(MatmulKind::dram_sharded);
    if (own_.kind == MatmulKind::minimal && !op_.inputs[0].is_sharded() &&
        !op_.output().is_sharded())
      kinds.push_back(MatmulKind::minimal);
    return kinds;
  }

  void add(const MemoryConfig& first, const MemoryConfig& second, const MemoryConfig& output) {
    op_.inputs[0].memory = first;
    op_.inputs[1].memory = second;
    op_.call.outputs[0].memory = op_.outputs[0].memory = output;
    if (op_.inputs.size() > 2 && second != given_.inputs[1].memory &&
        op_.inputs[1].batches() == 1) {
      op_.inputs[2].memory = second.sharding == Sharding::width ? in_banks(op_.inputs[2]) : second;
    } else if (op_.inputs.size() > 2) {
      op_.inputs[2].memory = given_.inputs[2].memory;
    }
    op_.functions = given_.functions;
    const std::vector<MatmulKind> tried = kinds();
    add_configs(tried, true);
    // Only a few cores would run it, where an op of its own has all that hold the output.
    if (tried[0] != MatmulKind::dram_sharded || op_.functions.empty()) return;
    op_.functions.clear();
    add_configs(tried, false);
  }

  void add_configs(const std::vector<MatmulKind>& kinds, bool fuses_activation) {
    for (const WeighedConfig& one : likely_configs(op_, kinds, traffic_)) {
      const MemoryConfig& own_output = given_.output().memory;
      if (!freedom_.moves_tensors && (one.output.shard_height != own_output.shard_height ||
                                      one.output.shard_width != own_output.shard_width))
        continue;
      Change change = change_to(one.config);
      for (std::size_t i = 0; i < op_.inputs.size(); ++i) {
        if (op_.inputs[i].memory != given_.inputs[i].memory)
          change.memories[std::to_string(i)] = memory_name(op_.inputs[i].memory);
      }
      // Left open, the output of a minimal_matmul would follow its input.
      if (freedom_.moves_tensors &&
          (one.output != own_output ||
           (own_.kind == MatmulKind::minimal && !change.memories.empty())))
        change.memories["out"] = memory_name(one.output);
      if (op_.inputs[1].type != given_.inputs[1].type) {
        change.tensors = {"1"};
        change.dtype = name_of(op_.inputs[1].type);
      }
      // A config alone would lower the fidelity that ttnn chooses.
      if (given_.call.settings.fidelity != op_.fidelity) change.fidelity = name_of(op_.fidelity);
      if (!fuses_activation) change.config["fuses_activation"] = 0;
      found_.push_back({std::move(change), one.likely_cycles, one.buffer_bytes});
    }
  }

  const DeviceOp& given_;
  DeviceOp op_;
  const MatmulConfig& own_;
  const Freedom& freedom_;
  std::vector<Candidate>& found_;
  kernels::SpreadTraffic traffic_;
};

}  // namespace

std::vector<Candidate> matmul_candidates(const DeviceOp& op, const MatmulConfig& own,
                                         const Freedom& freedom) {
  std::vector<Candidate> found;
  LayoutLister lister(op, own, freedom, found);
  lister.list();
  if (freedom.lowers_precision && lister.lower_precision()) lister.list();
  return found;
}

}  // namespace npe::detail::ops
