// The kernels of a convolution (conv_bmm_tilize.cpp and its readers). A reader gathers the windows
// from its own core's halo, and the compute kernel tilizes and multiplies them. The other
// data-movement kernel feeds the weights, and may gather half of the windows too.
//
//   By height  One core reads the weights once, and multicasts them to all.
//   In blocks  The cores that share sticks take turns to multicast their tilized windows. The
//              first of those that share channels reads and multicasts the weights, for each block.
//   By width   All cores take turns with their windows, and each reads its own weights.

#include "kernels/forwarding.hpp"
#include "ops/conv/conv_plan.hpp"
#include "ops/conv/stick_kernels.hpp"

namespace npe::detail::ops {
namespace {

class ConvKernels {
 public:
  ConvKernels(KernelSet& kernels, const ConvPlan& plan)
      : kernels_(kernels),
        plan_(plan),
        rows_(plan.reader_rows()),
        stick_cores_(stick_cores(plan.input.memory)),
        out_cores_(channel_cores(plan.output.memory)),
        is_by_width_(plan.sharding() == Sharding::width),
        reuses_(plan.options.enable_activation_reuse),
        image_strips_(divide_up(plan.window.output_side(1), kTileSide)),
        blocks_(kernels.loop(plan.block_count()).rounds(plan.block_count())),
        // Weights that are kept make the first block unlike the rest, so its slices stay whole.
        slices_(plan.keeps_weights() && plan.block_count() > 1
                    ? plan.slices()
                    : kernels.loop(plan.slices(), 1).rounds(plan.slices())),
        turns_(kernels.loop(plan.turns(), 2).rounds(plan.turns())) {}

  void write() {
    const std::int64_t slots = plan_.options.enable_act_double_buffer ? 2 : 1;
    const std::int64_t strip_slots = is_by_width_ ? 2 : image_strips_;
    for (const char* name : kGathered)
      kernels_.add_circular_buffer(name, is_by_width_ || reuses_ ? strip_slots : slots, 0);
    for (const char* name : {"tilized", "bias", "second may gather", "second has gathered"})
      kernels_.add_circular_buffer(name, 1, 0);
    kernels_.add_circular_buffer("activations", slots, 0);
    kernels_.add_circular_buffer("weights", plan_.weight_slots(), 0);
    kernels_.buffer_bytes = plan_.buffer_bytes();
    const std::array table{plan_.options.config_tensors_in_dram ? table_bytes() : 0};
    for (std::int64_t row = 0; row < stick_cores_; ++row) {
      for (std::int64_t column = 0; column < std::max(plan_.turns(), out_cores_); ++column) {
        DataKernel reader = start({row, column}, 0);
        if (table[0] > 0) read_tables(kernels_, reader, row, table);
        feed_activations(reader, {row, column});
        feed_weights({row, column});
        compute({row, column});
      }
    }
  }

 private:
  struct Shard {
    std::int64_t row;
    std::int64_t column;
  };
  static constexpr std::array kGathered{"gathered", "gathered by second"};

  Core core_at(Shard at) const {
    return (at.column < out_cores_ ? plan_.output : plan_.input).shard_core(at.row, at.column);
  }
  // A core that only has a part of the input receives nothing, unless the shards are by width.
  bool multiplies(Shard at) const { return is_by_width_ || at.column < out_cores_; }

  // Activations go on NoC1 and weights on NoC0.
  DataKernel start(Shard at, std::size_t reader) {
    DataKernel kernel =
        kernels_.data_kernel(core_at(at), (reader == 0) != is_by_width_ ? "NCRISC" : "BRISC",
                             reader == 0 ? Noc::noc1 : Noc::noc0, kernels_.cost("matmul.launch"));
    // Sixteen elements share an exponent, so the padding among them must be zeros.
    if (is_block_float(plan_.output.type) && plan_.slice_elements() % 16 != 0 && rows_[reader] > 0)
      kernel.fill_zeros(plan_.gathered_tiles(rows_[reader]) * tile_bytes(plan_.input.type));
    return kernel;
  }

  StickRange sticks_of(Shard at, std::int64_t block, std::size_t reader) const {
    const std::int64_t tile_row = (at.row * plan_.height_tiles()) +
                                  (block * plan_.blocks.act_block_h_ntiles) +
                                  (reader == 0 ? 0 : rows_[0]);
    const std::int64_t count = at.column < plan_.turns() ? rows_[reader] * kTileSide : 0;
    return plan_.window.outputs_within({tile_row * kTileSide, count});
  }

  // A word for each reader's part of a block, and one for each row of the image within it.
  std::int64_t table_bytes() const {
    const std::int64_t width = plan_.window.output_side(1);
    std::int64_t most = 0;
    for (std::int64_t row = 0; row < stick_cores_; ++row) {
      std::int64_t words = 0;
      for (std::int64_t part = 0; part < 2 * plan_.block_count(); ++part) {
        const auto [first, count] = sticks_of({row, 0}, part / 2, part % 2);
        if (count > 0) words += 2 + ((first + count - 1) / width) - (first / width);
      }
      most = std::max(most, words);
    }
    return 4 * most;
  }

  // `window_rows` counts the rows of all those sticks' windows that are read.
  void read_windows(DataKernel& kernel, std::int64_t window_rows) const {
    const std::int64_t row_taps =
        plan_.is_elementwise && !plan_.joins_taps() ? 1 : plan_.window.kernel_size[1];
    const std::int64_t together = plan_.joins_taps() ? row_taps : 1;
    const std::int64_t stick_bytes = plan_.input.page_bytes() / (is_by_width_ ? plan_.slices() : 1);
    kernel.read_own(window_rows * row_taps / together, together * stick_bytes,
                    kernels_.cost("window.read"));
    kernel->read_barrier();
  }

  // After the first row of an image, a stick reads only the last row of its window. The rest still
  // lies in the buffer, except beyond the image's width.
  void gather_with_reuse(DataKernel& kernel, StickRange sticks, std::size_t reader) const {
    const std::int64_t width = plan_.window.output_side(1);
    const std::int64_t image = plan_.window.output_side(0) * width;
    for (std::int64_t strip = 0; strip < rows_[reader]; ++strip) {
      const std::int64_t column = strip % image_strips_ * kTileSide;
      const std::int64_t count =
          std::clamp<std::int64_t>(sticks.count - (strip * kTileSide), 0, kTileSide);
      const std::int64_t into_image = (sticks.first + (strip * kTileSide)) % image;
      const bool begins = strip < image_strips_ || into_image < width;
      const std::int64_t whole = begins ? count : std::max<std::int64_t>(0, column + count - width);
      if (column == 0)
        kernel->reserve(kGathered[reader], std::min(image_strips_, rows_[reader] - strip));
      read_windows(kernel, count + (whole * (plan_.window.kernel_size[0] - 1)));
      kernel.push(kGathered[reader]);
    }
  }

  void gather_by_strips(DataKernel& kernel, StickRange sticks) const {
    for (std::int64_t strip = 0; strip < rows_[0]; ++strip) {
      kernel->reserve(kGathered[0]);
      read_windows(kernel,
                   plan_.window.kernel_size[0] *
                       std::clamp<std::int64_t>(sticks.count - (strip * kTileSide), 0, kTileSide));
      kernel.push(kGathered[0]);
    }
  }

  // Two readers that fill one buffer tell each other when to begin and when they are done.
  void gather(DataKernel& kernel, Shard at, std::int64_t block, std::size_t reader) const {
    const StickRange sticks = sticks_of(at, block, reader);
    if (reuses_) return gather_with_reuse(kernel, sticks, reader);
    if (is_by_width_) return gather_by_strips(kernel, sticks);
    const std::int64_t rows =
        sticks.count * (plan_.slices() == 1 ? plan_.window.kernel_size[0] : 1);
    const bool is_shared = plan_.overlaps_buffers() && rows_[1] > 0;
    if (is_shared && reader == 1) {
      kernel->wait_front("second may gather").pop("second may gather");
      read_windows(kernel, rows);
      kernel->reserve("second has gathered").push("second has gathered");
      return;
    }
    kernel->reserve(kGathered[reader]);
    if (plan_.overlaps_buffers()) kernel->reserve("activations");
    if (is_shared) kernel->reserve("second may gather").push("second may gather");
    read_windows(kernel, rows);
    if (is_shared) kernel->wait_front("second has gathered").pop("second has gathered");
    kernel.push(kGathered[reader]);
    if (plan_.overlaps_buffers()) kernel->push("activations");
  }

  void take_turns(DataKernel& kernel, Shard at) const {
    const MemoryConfig& wider = (plan_.turns() > out_cores_ ? plan_.input : plan_.output).memory;
    const CoreRange cores =
        is_by_width_ ? wider.bounds()
                     : CoreRange{core_at({at.row, 0}), core_at({at.row, out_cores_ - 1})};
    const std::int64_t receivers = is_by_width_ ? wider.core_count() : out_cores_;
    const std::int64_t bytes = plan_.blocks.act_block_h_ntiles * plan_.blocks.act_block_w_ntiles *
                               tile_bytes(plan_.output.type);
    const bool receives = multiplies(at);
    for (std::int64_t turn = 0; turn < turns_; ++turn) {
      if (receives) kernel->reserve("activations");
      if (turn == at.column) {
        kernel->wait_front("tilized");
        const std::int64_t others = receivers - (receives ? 1 : 0);
        multicast_block(kernel, kernels_.cost, "activations", cores, others, bytes, receives);
        if (others == 0)
          kernel->write(cores.first, bytes, kernel.direct_call(bytes)).write_barrier();
      } else if (receives) {
        receive_block(kernel, kernels_.cost, "activations", core_at({at.row, turn}));
      }
      if (receives) kernel.push("activations");
    }
    if (at.column >= turns_) kernel->wait_front("tilized");
    kernel.pop("tilized");
  }

  void feed_activations(DataKernel& kernel, Shard at) const {
    for (std::int64_t step = 0; step < blocks_ * slices_; ++step) {
      gather(kernel, at, step / slices_, 0);
      if (plan_.shares_activations()) take_turns(kernel, at);
    }
    kernel->write_barrier();
  }

  // The row of tiles of the prepared weights that is the `row`-th of one turn.
  std::int64_t weight_row(std::int64_t slice, std::int64_t turn, std::int64_t row) const {
    const std::int64_t block = (turn * plan_.slices()) + slice;
    if (!is_by_width_) return (block * plan_.weight_rows()) + row;
    const std::int64_t rows_per_tap = plan_.weight_rows() / plan_.window.taps();
    const std::int64_t blocks = plan_.turns() * plan_.slices();
    return (((row / rows_per_tap * blocks) + block) * rows_per_tap) + (row % rows_per_tap);
  }

  template <class RowOf>
  void feed(DataKernel& kernel, Shard at, const std::string& buffer, const PlacedTensor& tensor,
            std::int64_t rows, const RowOf& row_of) const {
    const std::int64_t width = plan_.width_tiles();
    kernel->reserve(buffer);
    if (at.row > 0) {
      receive_block(kernel, kernels_.cost, buffer, core_at({0, at.column}));
    } else if (at.column < out_cores_) {
      for (std::int64_t i = 0; i < rows * width; ++i)
        kernel.read(tensor, (((row_of(i / width) * out_cores_) + at.column) * width) + (i % width));
      kernel->read_barrier();
      const CoreRange cores = plan_.keeps_weights()
                                  ? plan_.output.memory.bounds()
                                  : CoreRange{core_at(at), core_at({stick_cores_ - 1, at.column})};
      multicast_block(kernel, kernels_.cost, buffer, cores, stick_cores_ - 1,
                      rows * width * tensor.page_bytes());
    }
    kernel.push(buffer);
  }

  void feed_weights(Shard at) {
    DataKernel kernel = start(at, 1);
    for (std::int64_t block = 0; block < blocks_; ++block) {
      const bool feeds = multiplies(at) && (block == 0 || !plan_.keeps_weights());
      for (std::int64_t slice = 0; slice < slices_; ++slice) {
        if (rows_[1] > 0) gather(kernel, at, block, 1);
        for (std::int64_t turn = 0; feeds && turn < turns_; ++turn) {
          feed(kernel, at, "weights", kernels_.inputs[1], plan_.weight_rows(),
               [&](std::int64_t row) { return weight_row(slice, turn, row); });
        }
      }
      if (feeds && block == 0 && plan_.has_bias)
        feed(kernel, at, "bias", kernels_.inputs[2], 1, [](std::int64_t row) { return row; });
    }
    kernel->write_barrier();
  }

  void tilize(ComputeKernel& compute) const {
    const std::int64_t width = plan_.blocks.act_block_w_ntiles;
    const auto take = [&](std::size_t reader, std::int64_t rows) {
      compute->wait_front(kGathered[reader]);
      compute.run(tilize_pass(rows * width, width, plan_.input.type, plan_.output.type));
      compute->pop(kGathered[reader]);
    };
    if (plan_.shares_activations()) compute->reserve("tilized");
    if (reuses_ || is_by_width_) {
      for (std::int64_t strip = 0; strip < rows_[0] + rows_[1]; ++strip)
        take(reuses_ ? strip % 2 : 0, 1);
    } else if (plan_.overlaps_buffers()) {
      take(0, rows_[0] + rows_[1]);
      compute->wait_front("activations").pop("activations");
    } else {
      take(0, rows_[0]);
      if (rows_[1] > 0) take(1, rows_[1]);
    }
    if (plan_.shares_activations()) compute->push("tilized");
  }

  // The packer applies ReLU for nothing.
  double activation_cycles() const {
    const auto& functions = kernels_.op.functions;
    return functions.size() == 1 && functions[0].name == "relu" ? 0 : kernels_.cost.vector_work();
  }

  Pass pass_over_block(std::string_view name, Math math, DataType from) const {
    return {.name = name,
            .math = math,
            .tiles = plan_.blocks.act_block_h_ntiles * plan_.width_tiles(),
            .from = from,
            .to = plan_.output.type,
            .with = plan_.weight_type,
            .block = plan_.blocks.out_subblock_h_ntiles * plan_.blocks.out_subblock_w_ntiles};
  }

  Pass product(bool is_first, bool is_last) const {
    if (plan_.is_elementwise) {
      Pass pass = pass_over_block("product", Math::multiply, plan_.output.type);
      pass.block = 1;
      pass.depth = (plan_.window.taps() / plan_.slices()) + (is_first ? 0 : 1);
      return pass;
    }
    const bool finishes = is_last && !plan_.has_bias;
    const bool reloads = !is_first && (!plan_.accumulates_in_l1() || finishes);
    Pass pass = pass_over_block("product", Math::product, plan_.output.type);
    pass.depth = plan_.blocks.act_block_w_ntiles;
    pass.block_height = plan_.blocks.out_subblock_h_ntiles;
    if (reloads) pass.reloaded = plan_.partial_type();
    if (finishes) pass.vector_cycles = activation_cycles();
    if (!finishes) pass.to = plan_.partial_type();
    return pass;
  }

  void multiply(ComputeKernel& compute, bool is_first, bool is_last, bool gets_weights) const {
    if (plan_.shares_activations()) compute->wait_front("activations");
    if (gets_weights) compute->wait_front("weights");
    compute.spend(kernels_.cost("matmul.block"));
    compute.run(product(is_first, is_last));
    if (plan_.shares_activations()) compute->pop("activations");
    if (gets_weights) compute->pop("weights");
  }

  void finish_block(ComputeKernel& compute, std::int64_t block) const {
    Pass bias = pass_over_block("bias", Math::add, plan_.partial_type());
    if (plan_.has_bias) {
      bias.vector_cycles = activation_cycles();
      if (block == 0) compute->wait_front("bias");
      compute.run(bias);
    }
    if (!plan_.output.is_tiled)
      compute.run(untilize_pass(kernels_, bias.tiles, plan_.width_tiles(), bias.from, bias.to));
  }

  void compute(Shard at) {
    ComputeKernel compute = kernels_.compute(core_at(at));
    const std::int64_t steps = slices_ * turns_;
    for (std::int64_t block = 0; block < blocks_; ++block) {
      for (std::int64_t step = 0; step < steps; ++step) {
        if (step % turns_ == 0) tilize(compute);
        if (multiplies(at))
          multiply(compute, step == 0, step + 1 == steps, block == 0 || !plan_.keeps_weights());
      }
      if (multiplies(at)) finish_block(compute, block);
    }
  }

  KernelSet& kernels_;
  const ConvPlan& plan_;
  std::array<std::int64_t, 2> rows_;
  std::int64_t stick_cores_;
  std::int64_t out_cores_;
  bool is_by_width_;
  bool reuses_;
  std::int64_t image_strips_;  // Of 32 sticks, in a row of the output image.
  std::int64_t blocks_;
  std::int64_t slices_;
  std::int64_t turns_;
};

}  // namespace

void lower_conv(KernelSet& kernels, const ConvPlan& plan) {
  if (kernels.inputs[1].is_sharded() || kernels.inputs.back().is_in_shards_of_l1())
    kernels.refuse("for sharded weights or a sharded bias");
  if (plan.is_elementwise && plan.sharding() != Sharding::height)
    kernels.refuse("for a depthwise 1D convolution that is not sharded by height");
  require_room(kernels.op, as_real(plan.buffer_bytes()));
  if (plan.is_elementwise) kernels.unmeasured_part = "depthwise 1D convolutions";
  ConvKernels(kernels, plan).write();
}

}  // namespace npe::detail::ops
