// x cos + rotated(x) sin. Llama's form rotates with a small product, a row of tiles at a time. The
// other two read each tile a second time from the other half of its row, and negate half of those.

#include "ops/attention/flash.hpp"

namespace npe::detail::ops {
namespace {

// A core keeps its cos and sin for all its heads only if it has at most this many rows of tiles.
constexpr std::int64_t kMostKeptRows = 8;

std::vector<Pass> rotary_passes(const Launch& op, Pass rotation, std::int64_t tiles) {
  const DataType type = op.inputs[0].type;
  const std::int64_t block = std::min(tiles, op.register_tiles());
  return {rotation,
          {"sin", Math::multiply, tiles, type, type, op.inputs[2].type, block},
          {"cos", Math::multiply, tiles, type, type, op.inputs[1].type, block},
          {"sum", Math::add, tiles, type, op.output().type, type, block}};
}

std::vector<Pass> row_passes(const Launch& op) {
  const TensorSpec& input = op.inputs[0];
  const std::int64_t width = input.page_columns();
  const Math math = op.function.ends_with("llama") ? Math::product : Math::multiply;
  return rotary_passes(op,
                       {"rotate", math, width, input.type, input.type, DataType::bfloat16,
                        std::min(width, op.register_tiles())},
                       width);
}

void rotate_within_shards(KernelSet& kernels) {
  const PlacedTensor& input = kernels.inputs[0];
  Shares shares = kernels::split_by_shards(input);
  for (Share& share : shares) share.count /= share.width;
  kernels.buffer_bytes += 3 * input.page_columns() * input.page_bytes();
  kernels.add_pipeline(shares, {{}, row_passes(kernels.op), {}});
}

void write_row(KernelSet& kernels, DataKernel& writer, std::int64_t row) {
  const std::int64_t width = kernels.output().page_columns();
  for (std::int64_t i = 0; i < width; ++i) writer.write(kernels.output(), (row * width) + i);
  writer->write_barrier();
}

// Cores split the batches, then the tokens, then the heads. Every core reads the rotation's matrix.
void rotate_llama_rows(KernelSet& kernels) {
  const PlacedTensor& input = kernels.inputs[0];
  const PlacedTensor& cos = kernels.inputs[1];
  const std::int64_t width = input.page_columns();
  const std::array sizes{input.side(3), input.batch_height() / kTileSide, input.side(2)};
  std::array<std::int64_t, 3> ways{};
  std::array<std::int64_t, 3> each{};
  for (std::int64_t dim = 0, cores = area(kernels.op.grid); dim < 3; cores /= ways[dim++]) {
    ways[dim] = std::min(cores, sizes[dim]);
    each[dim] = divide_up(sizes[dim], ways[dim]);
  }
  const bool reloads = each[1] * sizes[2] > kMostKeptRows || cos.side(2) > 1;
  Shares shares;
  std::vector<std::array<std::int64_t, 6>> parts;  // Each core's first indices, and how many.
  for (std::int64_t i = 0; i < area(kernels.op.grid); ++i) {
    const std::array at{i / ways[2] / ways[1], i / ways[2] % ways[1], i % ways[2]};
    auto& part = parts.emplace_back();
    for (std::size_t dim = 0; dim < 3; ++dim) {
      part[dim] = at[dim] * each[dim];
      part[dim + 3] = std::clamp<std::int64_t>(sizes[dim] - part[dim], 0, each[dim]);
    }
    const Share share{core_in(kernels.op.grid, i), i << 40U, part[3] * part[4] * part[5]};
    if (share.count > 0) shares.push_back(share);
    if (share.count > 0) continue;
    DataKernel reader = kernels.reader(share.core, true);
    reader.read(kernels.inputs[3], 0);
    reader->read_barrier();
  }
  // The row of the input, that of its token, and whether it is its core's first head.
  const auto locate = [&](const Share& share, std::int64_t unit) {
    const auto& part = parts[share.first >> 40U];
    const std::int64_t index = unit - share.first;
    const std::int64_t token = part[1] + (index % part[4]);
    const std::int64_t head = index / part[4] % part[5];
    const std::int64_t batch = part[0] + (index / part[4] / part[5]);
    return std::tuple((((batch * sizes[2]) + part[2] + head) * sizes[1]) + token, token, head == 0);
  };
  const std::int64_t bytes = width * input.page_bytes();
  Pipeline pipeline{{}, row_passes(kernels.op), {}, 3 * bytes, bytes};
  pipeline.read = [&](DataKernel& reader, const Share& share, std::int64_t unit) {
    if (unit == share.first) {
      reader.read(kernels.inputs[3], 0);
      reader->read_barrier();
    }
    const auto [row, token, is_first_head] = locate(share, unit);
    const std::int64_t angle_row = (cos.side(2) > 1 ? row : token) % cos.page_rows();
    for (std::int64_t i = 0; i < width; ++i) {
      reader.read(input, (row * width) + i);
      if (!reloads && !is_first_head) continue;
      for (const int angle : {2, 1}) reader.read(kernels.inputs[angle], (angle_row * width) + i);
    }
    reader->read_barrier();
  };
  pipeline.write = [&](DataKernel& writer, const Share& share, std::int64_t unit) {
    write_row(kernels, writer, std::get<0>(locate(share, unit)));
  };
  kernels.add_pipeline(shares, pipeline);
}

// With one token for all rows, its row of cos and sin is first cut out of their tiles.
void rotate_tiles(KernelSet& kernels, std::optional<std::int64_t> token) {
  const Launch& op = kernels.op;
  const PlacedTensor& input = kernels.inputs[0];
  const std::int64_t width = input.page_columns();
  const std::int64_t rows = input.batch_height() / kTileSide;
  Shares shares = kernels::split_evenly(input.page_rows(), op.grid, CoreOrder::by_rows);
  for (Share& share : shares) share = {share.core, share.first * width, share.count * width};
  if (input.is_in_shards_of_l1()) shares = kernels::split_by_shards(input);
  const auto read = [&](DataKernel& reader, std::size_t tensor, std::int64_t page) {
    reader.read(kernels.inputs[tensor], page % kernels.inputs[tensor].pages());
    reader->read_barrier();
  };
  // Half of the tiles are negated, so that pass is counted as a plain copy of each.
  Pipeline pipeline{{},
                    rotary_passes(op, {"negate", Math::copy, 1, input.type, input.type}, 1),
                    {},
                    4 * input.page_bytes(),
                    input.page_bytes()};
  pipeline.read = [&](DataKernel& reader, const Share& share, std::int64_t page) {
    if (token && page == share.first) {
      for (std::int64_t i = 0; i < 2 * width; ++i)
        reader.read(kernels.inputs[1 + (i % 2)],
                    ((*token / kTileSide * width) + (i / 2)) % kernels.inputs[1].pages());
      reader->read_barrier();
      for (const Math math : {Math::untilize, Math::tilize})
        reader.spend(2 * (kernels.cost.cycles_of(
                              {.name = "cut", .math = math, .tiles = width, .block = width}) +
                          kernels.cost("pass")));
    }
    const std::int64_t angle_page = page % (rows * width);
    read(reader, 0, (page / width * width) + ((page + (width / 2)) % width));
    if (!token) read(reader, 2, angle_page);
    if (!input.is_in_shards_of_l1()) read(reader, 0, page);
    if (!token) read(reader, 1, angle_page);
  };
  const auto write = [&](DataKernel& writer, const Share& /*share*/, std::int64_t page) {
    writer.write(kernels.output(), page);
    writer->write_barrier();
  };
  if (!kernels.output().is_in_shards_of_l1()) pipeline.write = write;
  kernels.add_pipeline(shares, pipeline);
}

}  // namespace

struct Rotary : Definition<Rotary> {
  bool is_decode_mode = false;
  std::optional<std::int64_t> token_index;
  NPE_FIELDS(is_decode_mode, token_index)

  static Signature describe() {
    return {.functions = {"rotary_embedding", "rotary_embedding_hf", "rotary_embedding_llama"},
            .op_codes = {{"rotaryembedding", "rotary_embedding"},
                         {"rotaryembeddinghf", "rotary_embedding_hf"},
                         {"rotaryembeddingllama", "rotary_embedding_llama"}},
            .inputs = {{"input_tensor"},
                       {"cos_cache"},
                       {"sin_cache"},
                       {"trans_mat", Parameter::optional}},
            .report_keys = "is_decode_mode seq_len token_idx",
            .has_weights = true,
            .keeps_types = true,
            .family = "attention"};
  }

  // Any token takes as long, so that equal calls stay one op.
  void from_report(ReportedCall& call) override {
    is_decode_mode = call.attributes["is_decode_mode"].flag().value_or(false);
    if (call.attributes["token_idx"]) token_index = 0;
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    TensorSpec output = op.inputs[0];
    require(std::ranges::all_of(op.inputs, &TensorSpec::is_tiled), "all its tensors must be tiled");
    require(op.function.ends_with("llama") == (op.inputs.size() == 4),
            "rotary_embedding_llama, and no other, takes a trans_mat");
    require(token_index.value_or(0) >= 0, "token_index cannot be negative");
    for (const TensorSpec& angles : std::span(op.inputs).subspan(1, 2)) {
      if (angles.width() != output.width())
        refuse_shapes(output, angles, "of the input and its cos or sin differ in width");
    }
    require(!output.is_sharded() || (output.memory.is_l1 && output.shard_columns() == 1),
            "a sharded input must be sharded by height, in L1");
    if (op.function == "rotary_embedding" && output.shape.size() > 1)
      output.shape[output.shape.size() - 2] = output.batch_height();
    return {output};
  }

  void check(const DeviceOp& op) const override {
    if (op.function == "rotary_embedding") {
      require(op.inputs[0].side(0) == kTileSide || op.inputs[0].side(0) % (2 * kTileSide) == 0,
              "a head's size must be 32, or a multiple of 64");
      require(op.inputs[1].side(1) >= (token_index ? *token_index + 1 : op.inputs[0].side(1)),
              "cos and sin need a row for each token");
      return;
    }
    for (const TensorSpec& input : op.inputs) {
      require(!is_decode_mode || input.is_sharded(), "in decode mode, all inputs must be sharded");
      require(!op.function.ends_with("llama") || input.type == DataType::bfloat16,
              "rotary_embedding_llama takes only bfloat16");
    }
    require(is_decode_mode || !op.inputs[0].is_sharded(),
            "in prefill, the input must be interleaved");
  }

  void lower(KernelSet& kernels) const override {
    if (is_decode_mode && !kernels.inputs[0].is_sharded())
      kernels.refuse("for decode mode without shards");
    if (is_decode_mode) return rotate_within_shards(kernels);
    kernels.inputs.size() == 4 ? rotate_llama_rows(kernels) : rotate_tiles(kernels, token_index);
  }
};

template std::shared_ptr<const Attributes> defaults_of<Rotary>();

}  // namespace npe::detail::ops
