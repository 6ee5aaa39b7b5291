// Rows of a table, chosen by indices. Each core reads a few indices, and then their rows. For a
// tiled output it takes 32 rows at a time, and tilizes them (embeddings_tilize.cpp). Otherwise it
// passes each row on (embeddings.cpp and, for tiled indices, embedding_ind_tilized.cpp).

#include "ops/definition.hpp"

namespace npe::detail::ops {

struct Embedding : Definition<Embedding> {
  std::optional<std::string> layout;
  std::optional<std::int64_t> padding_idx;
  std::string embeddings_type = "generic";
  bool is_binary = false;
  NPE_FIELDS(layout, padding_idx, embeddings_type)

  // A strip of more tiles is double-buffered only in chunks of that many, once it is very wide.
  static constexpr std::int64_t kChunkTiles = 64;
  static constexpr std::int64_t kWidestWholeStrip = 256;
  static constexpr std::int64_t kFaceRows = 16;
  static constexpr std::int64_t kL1AlignmentBytes = 16;

  static Signature describe() {
    return {.functions = {"embedding"},
            .op_codes = {{"embeddings", "embedding"}},
            .inputs = {{"input_tensor"}, {"weight"}},
            .report_keys = "embeddings_type pad_token tilized",
            .has_weights = true,
            .keeps_types = true};
  }

  void from_report(ReportedCall& call) override {
    call.keep_inputs(2);
    call.op.inputs[0].shape = {call.output.batches(), call.output.side(1)};
    layout = call.output.is_tiled ? "tile" : "row_major";
    padding_idx = call.attributes["pad_token"].integer();
    if (const Printed& type = call.attributes["embeddings_type"]) embeddings_type = type.name();
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const kernels::Input& indices = op.inputs[0];
    const TensorSpec& table = op.inputs[1];
    const std::int64_t count = indices.batches() * indices.side(1) * indices.side(0);
    const std::int64_t batches = indices.shape.size() > 1 ? indices.shape[0] : 1;
    is_binary =
        position_among(embeddings_type, {"generic", "padded", "binary"}) == 2 && !padding_idx;
    require(indices.type == DataType::uint32 || indices.type == DataType::bfloat16,
            "the indices must be uint32 or bfloat16");
    require(batches * indices.side(0) == count,
            "only the indices' first and last dimensions may be above 1");
    require(table.type == DataType::bfloat16 && table.batches() == 1,
            "the weight must be one matrix of bfloat16");
    require(!indices.is_sharded() && !table.is_sharded(),
            "the indices and the weight must be interleaved");
    require(!is_binary || table.side(1) == 2, "a binary embedding's weight has two rows");
    const auto is_row = [&](std::int64_t row) { return row >= 0 && row < table.side(1); };
    require(is_row(padding_idx.value_or(0)) && std::ranges::all_of(indices.values, is_row) &&
                (indices.values.empty() || std::ssize(indices.values) == count),
            "each of the indices' values, and padding_idx, must be a row of the weight");

    TensorSpec output{
        {batches, indices.side(0), table.side(0)}, table.type, table.is_tiled, indices.memory};
    if (layout) output.is_tiled = position_among(*layout, {"tile", "row_major"}) == 0;
    if (indices.shape.size() == 1) output.shape.erase(output.shape.begin());
    return {output};
  }

  void choose(DeviceOp& op) override {
    const TensorSpec& output = op.output();
    require(output.is_tiled || !output.is_sharded() || output.memory.sharding == Sharding::height,
            "a row-major output can be sharded only by height");
  }

  void lower(KernelSet& kernels) const override {
    const TensorSpec& indices = kernels.inputs[0];
    const TensorSpec& output = kernels.output();
    const bool can_tilize =
        !indices.is_tiled && output.side(1) % kTileSide == 0 && output.side(0) % kTileSide == 0;
    if (kernels.inputs[1].is_tiled)
      kernels.refuse("for a tiled weight, which ttnn untilizes in an op of its own");
    if ((output.is_tiled && !can_tilize) || output.type != DataType::bfloat16)
      kernels.refuse("for this output, which ttnn tilizes or typecasts in an op of its own");
    if (output.is_sharded() && (indices.is_tiled || !output.memory.is_l1))
      kernels.refuse("for a sharded output in DRAM, or of tiled indices");
    output.is_tiled ? lower_strips(kernels) : lower_rows(kernels);
  }

 private:
  // Indices that are not given are taken to be spread evenly over the table, as a model's tokens
  // are.
  void read_row(KernelSet& kernels, DataKernel& reader, Core core, std::int64_t index,
                std::int64_t column, std::int64_t elements) const {
    constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    const PlacedTensor& table = kernels.inputs[1];
    const std::vector<std::int64_t>& values = kernels.op.inputs[0].values;
    const auto spread =
        static_cast<std::int64_t>(static_cast<std::uint64_t>(index + 1) * kGoldenRatio >> 32U);
    const std::int64_t row = values.empty() ? spread % table.side(1) : values[index];
    if (is_binary || row == padding_idx)
      return reader.read_from(core, elements * table.element_bytes());
    reader.move_row(true, table, row, column, elements);
  }

  // The padding row, or both rows of a binary table, are fetched once and kept.
  void fetch_kept_rows(KernelSet& kernels, DataKernel& reader, std::int64_t column,
                       std::int64_t elements) const {
    if (!is_binary && !padding_idx) return;
    reader.move_row(true, kernels.inputs[1], padding_idx.value_or(0), column, elements);
    if (is_binary) reader.move_row(true, kernels.inputs[1], 1, column, elements);
    reader->read_barrier();
  }

  // A unit is 32 rows, as wide as a chunk or a shard.
  void lower_strips(KernelSet& kernels) const {
    const PlacedTensor& output = kernels.output();
    const std::int64_t columns = output.page_columns();
    std::int64_t width = columns > kWidestWholeStrip ? kChunkTiles : columns;
    if (output.is_sharded()) width = output.shard_page_columns();
    const std::int64_t across = divide_up(columns, width);
    Shares shares = output.is_sharded() ? kernels::split_by_shards(output)
                                        : kernels::split_evenly(output.page_rows(), kernels.op.grid,
                                                                CoreOrder::by_columns);
    for (Share& share : shares) {
      share = output.is_sharded()
                  ? Share{share.core,
                          (share.first / columns * across) + (share.first % columns / width),
                          share.count / share.width, 1, across}
                  : Share{share.core, share.first * across, share.count * across};
    }
    const auto tiles_of = [&](std::int64_t unit) {
      return std::min(width, columns - (unit % across * width));
    };

    const std::int64_t bytes = width * output.page_bytes();
    Pipeline pipeline{
        {},    {{.name = "tilize", .math = Math::tilize, .tiles = width, .block = width}},
        {},    bytes,
        bytes, width > kChunkTiles ? 1 : 2};
    pipeline.read = [&](DataKernel& reader, const Share& share, std::int64_t unit) {
      const std::int64_t first = unit / across * kTileSide;
      const std::int64_t column = unit % across * width * kTileSide;
      if (unit == share.first)
        fetch_kept_rows(kernels, reader, column,
                        (output.is_sharded() ? tiles_of(unit) : columns) * kTileSide);
      if (column == 0 || output.is_sharded()) {
        reader.move_row(true, kernels.inputs[0], first / output.side(1), first % output.side(1),
                        kTileSide);
        reader->read_barrier();
      }
      for (std::int64_t index = first; index < first + kTileSide; ++index)
        read_row(kernels, reader, share.core, index, column, tiles_of(unit) * kTileSide);
      reader->read_barrier();
    };
    const auto write = [&](DataKernel& writer, const Share& /*share*/, std::int64_t unit) {
      for (std::int64_t i = 0; i < tiles_of(unit); ++i) {
        writer.write(output, (unit / across * columns) + (unit % across * width) + i);
        writer.release_writes();
        writer.spend(kernels.cost("queue"));
      }
    };
    if (!output.is_sharded()) pipeline.write = write;
    kernels.add_pipeline(shares, pipeline);
  }

  // Indices are read a tile at a time, or as few as their memory's alignment allows.
  void lower_rows(KernelSet& kernels) const {
    const PlacedTensor& indices = kernels.inputs[0];
    const PlacedTensor& output = kernels.output();
    const std::int64_t group = indices.is_tiled ? kFaceRows : 1;
    const auto split = indices.is_tiled ? kernels::split_into_blocks : kernels::split_evenly;
    Shares shares = output.is_sharded() ? kernels::split_by_shards(output)
                                        : split(divide_up(output.height(), group), kernels.op.grid,
                                                CoreOrder::by_columns);
    for (Share& share : shares)
      share = {share.core, share.first * group,
               std::min(share.count * group, output.height() - (share.first * group))};
    const std::int64_t aligned_bytes = indices.memory.is_l1
                                           ? kL1AlignmentBytes
                                           : std::llround(kernels.op.device.constants.flit_bytes);
    const std::int64_t together =
        indices.is_tiled ? kTileSide : divide_up(aligned_bytes, indices.element_bytes());

    Pipeline pipeline{{}, {}, {}, output.page_bytes()};
    pipeline.read = [&](DataKernel& reader, const Share& share, std::int64_t index) {
      const std::int64_t batch = index / output.side(1);
      const std::int64_t position = index % output.side(1);
      if (index == share.first) fetch_kept_rows(kernels, reader, 0, output.side(0));
      if (index == share.first || position % together == 0) {
        if (indices.is_tiled) {
          reader.read(indices,
                      (batch / kTileSide * indices.page_columns()) + (position / kTileSide));
        } else {
          reader.move(true, indices, batch, position / together * aligned_bytes, aligned_bytes);
        }
        reader->read_barrier();
      }
      read_row(kernels, reader, share.core, index, 0, output.side(0));
      reader->read_barrier();
    };
    const auto write = [&](DataKernel& writer, const Share& /*share*/, std::int64_t row) {
      writer.write(output, row);
      writer->write_barrier();
    };
    if (!output.is_sharded()) pipeline.write = write;
    kernels.add_pipeline(shares, pipeline);
  }
};

template std::shared_ptr<const Attributes> defaults_of<Embedding>();

}  // namespace npe::detail::ops
