#include "ops/attention/flash.hpp"

#include "ops/change.hpp"

namespace npe::detail::ops {
namespace {

constexpr std::int64_t kLargestChunk = 1 << 16;

// A half tile of bfloat16 has about the bytes of a whole one of bfloat8_b.
DataType kept_type_of(const FlashStep& step) {
  return step.has_half_tiles ? DataType::bfloat8_b : DataType::bfloat16;
}

Pass product_of(const Launch& op, std::string_view name, std::int64_t rows, std::int64_t columns,
                std::int64_t depth) {
  const std::int64_t height = rows % 2 == 0 ? 2 : 1;
  const std::int64_t width = divisors_of(columns, op.register_tiles() / height).front();
  return {.name = name,
          .math = Math::product,
          .tiles = rows * columns,
          .block = height * width,
          .depth = depth,
          .block_height = height};
}

std::pair<Pass, Pass> products_of(const Launch& op, const FlashStep& step, std::int64_t rows) {
  Pass scores = product_of(op, "scores", rows, step.keys, step.depth);
  Pass values = product_of(op, "values", rows, step.depth, step.keys);
  scores.from = op.inputs[0].type;
  scores.with = op.inputs[1].type;
  values.with = op.inputs[2].type;
  scores.to = values.from = values.to = kept_type_of(step);
  return {scores, values};
}

Pass elementwise(const Launch& op, const FlashStep& step, std::string_view name, Math math,
                 std::int64_t rows, std::int64_t columns) {
  const DataType kept = kept_type_of(step);
  return {name, math, rows * columns, kept, kept, kept, kernels::register_block(op, columns)};
}

// The scores' exponential is always the fast one.
double score_exp_cycles(KernelSet& kernels, const FlashStep& step) {
  return kernels.cost.vector("exp", true) / (step.has_half_tiles ? 2 : 1);
}

}  // namespace

std::optional<AttentionConfig> AttentionConfig::printed_in(const Printed& attributes) {
  const Printed& printed = attributes["program_config"];
  if (!printed) return std::nullopt;
  return AttentionConfig{printed["compute_with_storage_grid_size"].core(),
                         printed["q_chunk_size"].integer(),
                         printed["k_chunk_size"].integer(),
                         printed["exp_approx_mode"].flag(),
                         printed["max_cores_per_head_batch"].integer(),
                         {},
                         {}};
}

void AttentionConfig::change(const Change& change, std::optional<AttentionConfig>& config) {
  if (config && change.core_grid)
    config->compute_with_storage_grid_size = {change.core_grid->x, change.core_grid->y};
  if (config && change.to_device && !change.core_grid)
    config->compute_with_storage_grid_size.reset();
  const auto q_chunk = config_value(change, "q_chunk_size");
  const auto k_chunk = config_value(change, "k_chunk_size");
  const auto cores = config_value(change, "max_cores_per_head_batch");
  // A grid alone is meant for the matmuls.
  if (!q_chunk && !k_chunk && !cores) return;
  AttentionConfig own = config.value_or(AttentionConfig{});
  if (q_chunk) own.q_chunk_size = q_chunk;
  if (k_chunk) own.k_chunk_size = k_chunk;
  if (cores) own.max_cores_per_head_batch = cores;
  const auto columns = config_value(change, "grid_x");
  const auto rows = config_value(change, "grid_y");
  if (columns && rows)
    own.compute_with_storage_grid_size = {static_cast<int>(*columns), static_cast<int>(*rows)};
  config = own;
}

void AttentionConfig::check() const {
  for (const std::int64_t size : {q_chunk_size.value_or(0), k_chunk_size.value_or(0)}) {
    require(size >= 0 && size <= kLargestChunk && size % kTileSide == 0,
            "program_config: a chunk's size is a multiple of 32, and at most 65536");
  }
  const Core grid = compute_with_storage_grid_size.value_or(Core{1, 1});
  require(std::min(grid.column, grid.row) >= 1 && max_cores_per_head_batch.value_or(1) >= 1 &&
              max_cores_per_head_batch.value_or(1) <= kLargestChunk,
          "program_config: it needs at least one core");
  require(max_k_splits.value_or(1) == 1 && segmented_accumulation != true,
          "program_config: there is no model for max_k_splits or segmented_accumulation");
}

void choose_attention_precision(DeviceOp& op) {
  const Settings& settings = op.call.settings;
  op.fidelity = settings.fidelity.value_or(Fidelity::hifi2);
  op.fp32_dest_acc = settings.fp32_dest_acc.value_or(false);
  op.packer_l1_acc = settings.packer_l1_acc.value_or(false);
}

std::vector<Pass> FlashStep::passes(KernelSet& kernels, bool sums_rows) const {
  const Launch& op = kernels.op;
  const DataType kept = kept_type_of(*this);
  const auto [scores, values] = products_of(op, *this, rows);
  const Pass largest{.name = "largest",
                     .math = Math::reduce_rows,
                     .tiles = rows,
                     .from = kept,
                     .to = kept,
                     .depth = keys};
  Pass exponentials = elementwise(op, *this, "exponentials", Math::add, rows, keys);
  exponentials.vector_cycles = score_exp_cycles(kernels, *this);
  exponentials.with_column = true;
  // Prefill lets the packer add the tiles up, and sums along the rows only at the end.
  Pass sums = largest;
  sums.name = "sums";
  if (!sums_rows) sums = elementwise(op, *this, "sums", Math::copy, rows, keys);
  return {scores, largest, exponentials, sums, values};
}

std::vector<Pass> FlashStep::streamed_passes(KernelSet& kernels) const {
  kernels::OpCosts& cost = kernels.cost;
  const std::int64_t group = rows % 2 == 0 ? 2 : 1;
  auto [scores, values] = products_of(kernels.op, *this, group);
  scores.vector_cycles = cost("attention.subtract");
  scores.packer_vector_cycles = cost("attention.streamed_exp");
  const Pass largest{.name = "largest",
                     .math = Math::reduce_columns,
                     .tiles = group,
                     .block = group,
                     .depth = keys};
  std::vector<Pass> all;
  for (std::int64_t row = 0; row < rows; row += group)
    all.insert(all.end(), {scores, largest, values});
  return all;
}

std::vector<Pass> FlashStep::rescaling(KernelSet& kernels, bool is_streamed) const {
  const Launch& op = kernels.op;
  const std::int64_t group = is_streamed && rows % 2 == 0 ? 2 : rows;
  // Only a tile's first column counts, which is a quarter of it, with a polynomial if not
  // approximate.
  Pass factors = elementwise(op, *this, "factors", Math::add, group, 1);
  // Attention has a polynomial of its own, about as long as the usual one for bfloat16.
  factors.vector_cycles = kernels.cost("vector.exp") / (approximates ? 4 : 2);
  Pass output = elementwise(op, *this, "rescale", Math::multiply, group, depth);
  output.tiles += group;
  output.with_column = true;
  std::vector<Pass> all;
  for (std::int64_t row = 0; row < rows; row += group) all.insert(all.end(), {factors, output});
  if (!is_streamed) all.push_back(elementwise(op, *this, "accumulate", Math::add, rows, 1));
  return all;
}

std::vector<Pass> FlashStep::masking(DataType mask_type) const {
  return {{.name = "mask",
           .tiles = rows * keys,
           .from = mask_type,
           .to = kept_type_of(*this),
           .block = std::min<std::int64_t>(keys, 4)}};
}

std::vector<Pass> FlashStep::finishing(KernelSet& kernels) const {
  Pass reciprocals = elementwise(kernels.op, *this, "reciprocals", Math::copy, rows, 1);
  reciprocals.vector_cycles = kernels.cost.vector("reciprocal") / 2;
  Pass output = elementwise(kernels.op, *this, "divide", Math::multiply, rows, depth);
  output.to = kernels.output().type;
  output.with_column = true;
  return {reciprocals, output};
}

PacedTiles::PacedTiles(DataKernel& kernel, bool reads, std::int64_t cores, std::int64_t tile_bytes)
    : kernel_(kernel),
      reads_(reads),
      most_(std::max<std::int64_t>(1, 512 / cores * 1152 / tile_bytes)) {}

void PacedTiles::move(const PlacedTensor& tensor, std::int64_t page, std::int64_t bytes) {
  kernel_.move(reads_, tensor, page, 0, bytes > 0 ? bytes : tensor.page_bytes());
  if (++under_way_ == most_) finish();
}

void PacedTiles::finish() {
  if (std::exchange(under_way_, 0) > 0) reads_ ? kernel_->read_barrier() : kernel_->flush();
}

std::int64_t aligned_row_bytes(const Launch& op, const TensorSpec& table) {
  constexpr std::int64_t kL1AlignmentBytes = 16;
  return round_up(table.page_bytes(), table.memory.is_l1
                                          ? kL1AlignmentBytes
                                          : std::llround(op.device.constants.flit_bytes));
}

void read_table_row(KernelSet& kernels, DataKernel& reader, const PlacedTensor& table,
                    std::int64_t row) {
  if (table.is_in_shards_of_l1()) return;
  reader.move(true, table, row % table.pages(), 0, aligned_row_bytes(kernels.op, table));
  reader->read_barrier();
}

std::int64_t cache_page(const TensorSpec& cache, const kernels::Input* page_table,
                        std::int64_t user, std::int64_t head, std::int64_t tile_row) {
  const std::int64_t block_rows = cache.batch_height() / kTileSide;
  std::int64_t block = user;
  if (page_table != nullptr) {
    const Shape& values = page_table->values;
    block = (user * page_table->side(0)) + (tile_row / block_rows);
    if (!values.empty()) block = values[block % std::ssize(values)];
  }
  return ((((block % cache.side(3) * cache.side(2)) + head) * block_rows) +
          (tile_row % block_rows)) *
         cache.page_columns();
}

void check_page_table(const TensorSpec& cache, const kernels::Input& page_table) {
  require(!page_table.is_tiled && page_table.type >= DataType::int32,
          "a page table is a row-major tensor of integers");
  require(std::ranges::all_of(page_table.values, [](std::int64_t block) { return block >= 0; }),
          fmt::format("a page table's values are blocks of the cache, from 0 to {}",
                      cache.side(3) - 1));
}

MemoryConfig row_on_each_core(const TensorSpec& spec, Core grid) {
  TensorSpec made = spec;
  made.memory = {true, Sharding::height, {}, spec.batch_height(), spec.width()};
  made.memory.use_grid(grid);
  require(spec.batches() <= area(grid), "there are more users than cores");
  tensor::drop_idle_cores(made);
  return made.memory;
}

}  // namespace npe::detail::ops
