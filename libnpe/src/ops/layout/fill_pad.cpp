// Fills the padding of a tensor's tiles in place. Each tile at an edge is read, masked and written.

#include "ops/definition.hpp"
#include "ops/layout/chain.hpp"
#include "ops/layout/moves.hpp"

namespace npe::detail::ops {
namespace {

/// The tiles that hold padding: those of the right edges, then of the bottom ones, then the
/// corners.
struct EdgeTiles {
  explicit EdgeTiles(const TensorSpec& tensor)
      : rows(tensor.batch_height() / kTileSide),
        columns(tensor.page_columns()),
        batches(tensor.batches()),
        has_right(tensor.side(0) % kTileSide != 0),
        has_bottom(tensor.side(1) % kTileSide != 0),
        right(has_right ? rows - (has_bottom ? 1 : 0) : 0),
        bottom(has_bottom ? columns - (has_right ? 1 : 0) : 0) {}

  std::int64_t count() const {
    return batches * (right + bottom + (has_right && has_bottom ? 1 : 0));
  }
  bool includes(std::int64_t page) const {
    return (has_right && (page + 1) % columns == 0) ||
           (has_bottom && ((page / columns) + 1) % rows == 0);
  }
  std::int64_t page(std::int64_t index) const {
    if (index < batches * right)
      return (((index / right * rows) + (index % right) + 1) * columns) - 1;
    index -= batches * right;
    if (index < batches * bottom)
      return (((((index / bottom) + 1) * rows) - 1) * columns) + (index % bottom);
    return ((index - (batches * bottom) + 1) * rows * columns) - 1;
  }

  std::int64_t rows;  ///< Of tiles, in a batch.
  std::int64_t columns;
  std::int64_t batches;
  bool has_right;
  bool has_bottom;
  std::int64_t right;  ///< In a batch, without its corner.
  std::int64_t bottom;
};

// Each core fills its own shard. The units are places in `pages`.
Shares edge_tiles_by_shards(const TensorSpec& tensor, const EdgeTiles& edges, Shape& pages) {
  Shares shares;
  for (const Share& shard : kernels::split_by_shards(tensor)) {
    const std::int64_t first = std::ssize(pages);
    for (std::int64_t i = 0; i < shard.count; ++i) {
      if (edges.includes(shard.unit(i))) pages.push_back(shard.unit(i));
    }
    if (std::ssize(pages) > first) shares.push_back({shard.core, first, std::ssize(pages) - first});
  }
  return shares;
}

void mask_edge_tiles(KernelSet& kernels) {
  const PlacedTensor& tensor = kernels.inputs[0];
  const EdgeTiles edges(tensor);
  if (edges.count() == 0) return launch_nothing(kernels);
  kernels.unmeasured_part = "filling the padding of tiles";
  Shape pages;
  Shares shares = kernels::split_evenly(edges.count(), kernels.op.grid, CoreOrder::by_columns);
  if (tensor.is_in_shards_of_l1()) {
    require_room(kernels.op, tensor.l1_bytes(1));
    shares = edge_tiles_by_shards(tensor, edges, pages);
  }
  const auto at_edge = [&](const Pipeline::Stage& stage) {
    return [&, stage](DataKernel& kernel, const Share& share, std::int64_t unit) {
      stage(kernel, share, pages.empty() ? edges.page(unit) : pages[unit]);
    };
  };
  // The compute kernel starts once the writer has made its masks, an element at a time.
  const std::int64_t masks = (edges.has_right ? 1 : 0) + (edges.has_bottom ? 1 : 0);
  kernels.add_circular_buffer("masks", 1, masks * tensor.page_bytes());
  for (const Share& share : shares) {
    kernels
        .data_kernel(share.core, "BRISC", Noc::noc1,
                     as_real(masks * kTileSide * kTileSide) * kernels.cost("fill.word"))
        .push("masks");
    kernels.assembler.kernel(share.core, "TRISC_1").wait_front("masks").pop("masks");
  }
  const Pass mask{.name = "mask",
                  .from = tensor.type,
                  .to = tensor.type,
                  .depth = 2,
                  .vector_cycles = kernels.cost.vector("fill") + kernels.cost.vector("where")};
  kernels.add_pipeline(shares, {at_edge(page_reader(tensor)),
                                {mask},
                                at_edge(page_writer(tensor)),
                                tensor.page_bytes(),
                                tensor.page_bytes()});
}

}  // namespace

struct FillPad : Definition<FillPad> {
  static Signature describe() {
    return {.functions = {"fill_implicit_tile_padding"},
            .op_codes = {{"fillpad", "fill_implicit_tile_padding"}},
            .positional = {"fill_value"},
            .report_keys = "fill_value"};
  }

  void from_report(ReportedCall& call) override {
    require(has_padding(call.op.inputs[0]), "the report does not give its shape without padding");
    call.updates(0);
  }

  void choose(DeviceOp& op) override {
    require(op.inputs[0].is_tiled, "only tiles have padding to fill");
    op.outputs[0] = {op.inputs[0], 0};
  }

  std::vector<Op> parts(const DeviceOp& op) const override {
    if (!is_block_float(op.inputs[0].type) || !has_padding(op.inputs[0])) return {};
    Chain chain(op);
    chain.typecast(DataType::bfloat16);
    chain.fill_padding();
    chain.typecast(op.inputs[0].type);
    return chain.calls;
  }

  void lower(KernelSet& kernels) const override { mask_edge_tiles(kernels); }
};

template std::shared_ptr<const Attributes> defaults_of<FillPad>();

}  // namespace npe::detail::ops
