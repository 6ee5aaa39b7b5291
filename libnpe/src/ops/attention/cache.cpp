// Writing K or V into its cache, in place. A prompt's tiles are copied whole. One new token is a
// single row, so its row of tiles is read, untilized, patched, tilized and written back.

#include "ops/attention/flash.hpp"

namespace npe::detail::ops {
namespace {

// The rows of tiles that one core patches, by their first pages, a few at a time.
struct Patches {
  Core core;
  std::vector<Shape> groups;
  std::function<void(DataKernel&, std::size_t group)> before;  // What the reader needs for it.
};

void patch_rows(KernelSet& kernels, const Patches& patches) {
  const PlacedTensor& cache = kernels.inputs[0];
  const std::int64_t width = cache.page_columns();
  const DataType kept = kernels.op.kept_type();
  DataKernel reader = kernels.reader(patches.core, true);
  ComputeKernel compute = kernels.compute(patches.core);
  DataKernel writer = kernels.writer(patches.core, true);
  if (patches.groups.empty()) patches.before(reader, 0);
  compute.run({"untilize input", Math::untilize, width, kernels.inputs[1].type, kept, {}, width});
  for (std::size_t i = 0; i < patches.groups.size(); ++i) {
    const Shape& rows = patches.groups[i];
    const std::int64_t tiles = std::ssize(rows) * width;
    patches.before(reader, i);
    reader->reserve("cache");
    for (std::int64_t tile = 0; tile < tiles; ++tile)
      reader.read(cache, rows[tile / width] + (tile % width));
    reader->read_barrier();
    reader.push("cache");

    compute->wait_front("cache").reserve("rows");
    compute.run({"untilize", Math::untilize, tiles, cache.type, kept, {}, width});
    compute->pop("cache").push("rows").wait_front("patched").reserve("out");
    compute.run({"tilize", Math::tilize, tiles, kept, cache.type, {}, width});
    compute->pop("patched").push("out");

    writer->wait_front("rows").reserve("patched");
    for (std::size_t row = 0; row < rows.size(); ++row) {
      writer.read_from(patches.core, width * tile_bytes(kept) / kTileSide);
      writer->read_barrier();
    }
    writer.push("patched");
    writer->pop("rows").wait_front("out");
    for (std::int64_t tile = 0; tile < tiles; ++tile)
      writer.write(cache, rows[tile / width] + (tile % width));
    writer->write_barrier();
    writer.pop("out");
  }
}

}  // namespace

struct CacheWrite : Definition<CacheWrite> {
  Shape update_idxs;  ///< Each user's position, or one for all. It changes only the addresses.
  std::optional<std::int64_t> update_idx;
  std::optional<std::int64_t> batch_idx;
  std::optional<std::int64_t> batch_offset;
  std::optional<bool> share_cache;
  NPE_FIELDS(update_idxs, update_idx, batch_idx, batch_offset, share_cache)

  static Signature describe() {
    return {.functions = {"paged_update_cache", "update_cache", "paged_fill_cache", "fill_cache"},
            .op_codes = {{"pagedupdatecache", "paged_update_cache"},
                         {"pagedfillcache", "paged_fill_cache"},
                         {"updatekvcache", "update_cache"},
                         {"updatecache", "update_cache"}},
            .inputs = {{"cache_tensor"},
                       {"input_tensor"},
                       {"update_idxs_tensor", Parameter::optional},
                       {"page_table", Parameter::optional}},
            .report_keys =
                "update_idxs update_idx batch_idx batch_idx_fallback batch_offset op_type "
                "block_size_override",
            .has_weights = true,
            .keeps_types = true,
            .family = "attention"};
  }

  void from_report(ReportedCall& call) override {
    std::string& function = call.op.function;
    if (call.attributes["op_type"].name() == "fill")
      function = function.starts_with("paged") ? "paged_fill_cache" : "fill_cache";
    if (function == "paged_fill_cache") call.keep_inputs(3);
    require(call.op.inputs.size() >= 2, "the row lists no input for the cache");
    TensorSpec& input = call.op.inputs[1];
    if (function == "paged_update_cache" && input.lacks_shards())
      input.memory = row_on_each_core(input, call.grid);
    call.output = call.op.inputs[0];
    call.updates(0);
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec& cache = op.inputs[0];
    const TensorSpec& input = op.inputs[1];
    require(cache.shape.size() == 4 && input.shape.size() == 4 && cache.is_tiled && input.is_tiled,
            "the cache and the input have four dimensions, in tiles");
    if (cache.width() != input.width() ||
        (op.function != "paged_update_cache" && cache.side(2) != input.side(2)))
      refuse_shapes(cache, input, "of the cache and the input differ in their heads");
    require(!cache.is_sharded(), "there is no model of a sharded cache");
    require(op.function != "paged_update_cache" ||
                (input.is_in_shards_of_l1() && input.shard_rows() == input.side(2)),
            "the input must be sharded by height, with each user on a core");
    require(op.function != "paged_fill_cache" || op.inputs.size() == 3,
            "paged_fill_cache needs a page table, and no further tensor");
    require(update_idx.value_or(0) >= 0 && batch_idx.value_or(0) >= 0,
            "update_idx and batch_idx cannot be negative");
    if (const kernels::Input* table = page_table_of(op)) check_page_table(cache, *table);
    return {cache};
  }

  void choose(DeviceOp& op) override {
    op.outputs[0] = {op.inputs[0], 0};
    op.fidelity = op.call.settings.fidelity.value_or(Fidelity::lofi);
  }

  void check(const DeviceOp& op) const override {
    const TensorSpec& cache = op.inputs[0];
    const TensorSpec& input = op.inputs[1];
    require(
        op.function != "fill_cache" || (cache.type == input.type && input.side(1) <= cache.side(1)),
        "fill_cache needs an input of the cache's type, and no longer than it");
    require(op.function != "fill_cache" || batch_idx.value_or(0) < cache.side(3),
            "batch_idx must be one of the cache's batches");
    require(op.function != "paged_update_cache" || !is_block_float(input.type),
            "the input must be bfloat16 or float32");
  }

  void lower(KernelSet& kernels) const override {
    if (kernels.op.function.ends_with("fill_cache")) return fill(kernels);
    const std::int64_t bytes = kernels.output().page_columns() * tile_bytes(kernels.op.kept_type());
    for (const char* name : {"cache", "rows", "patched", "out"})
      kernels.add_circular_buffer(name, 2, bytes);
    kernels.op.function == "update_cache" ? update_by_heads(kernels) : update_by_users(kernels);
  }

 private:
  // A fill's third input is its table.
  static const kernels::Input* page_table_of(const Launch& op) {
    return op.function == "paged_fill_cache" ? &op.inputs.back() : op.input("page_table");
  }

  void fill(KernelSet& kernels) const {
    const PlacedTensor& input = kernels.inputs[1];
    const kernels::Input* table = page_table_of(kernels.op);
    const std::int64_t width = input.page_columns();
    const std::int64_t rows = input.batch_height() / kTileSide;
    Pipeline pipeline{{}, {}, {}, width * input.page_bytes()};
    pipeline.read = [&](DataKernel& reader, const Share& /*share*/, std::int64_t row) {
      for (std::int64_t i = 0; i < width; ++i) reader.read(input, (row * width) + i);
      reader->read_barrier();
    };
    pipeline.write = [&](DataKernel& writer, const Share& share, std::int64_t row) {
      if (table && row == share.first)
        read_table_row(kernels, writer, kernels.inputs.back(), batch_idx.value_or(0));
      const std::int64_t first = cache_page(kernels.output(), table, batch_idx.value_or(0),
                                            row / rows % input.side(2), row % rows);
      for (std::int64_t i = 0; i < width; ++i) writer.write(kernels.output(), first + i);
      writer->write_barrier();
    };
    kernels.add_pipeline(
        kernels::split_evenly(input.page_rows(), kernels.op.grid, CoreOrder::by_rows), pipeline);
  }

  void update_by_users(KernelSet& kernels) const {
    const PlacedTensor& cache = kernels.inputs[0];
    const kernels::Input* indices = kernels.op.input("update_idxs_tensor");
    const Shape& positions = indices && update_idxs.empty() ? indices->values : update_idxs;
    for (std::int64_t user = 0; user < kernels.inputs[1].side(2); ++user) {
      const std::int64_t position = positions.empty() ? 0 : positions[user % std::ssize(positions)];
      Patches patches{kernels.inputs[1].shard_core(user, 0), {}, {}};
      for (std::int64_t head = 0; position >= 0 && head < cache.side(2); ++head)
        patches.groups.push_back(
            {cache_page(cache, page_table_of(kernels.op), user, head, position / kTileSide)});
      patches.before = [&](DataKernel& reader, std::size_t group) {
        if (group > 0) return;
        if (indices) read_table_row(kernels, reader, *kernels.input("update_idxs_tensor"), 0);
        const PlacedTensor* table = kernels.input("page_table");
        if (!table || table->is_sharded()) return;
        reader.read(*table, user % table->pages());
        reader->read_barrier();
      };
      patch_rows(kernels, patches);
    }
  }

  // The input has a row for each user. A core takes a head of 32 users, two users at a time.
  void update_by_heads(KernelSet& kernels) const {
    const PlacedTensor& cache = kernels.inputs[0];
    const PlacedTensor& input = kernels.inputs[1];
    const std::int64_t blocks = input.batch_height() / kTileSide;
    const std::int64_t users = std::min(kTileSide, cache.side(3));
    const std::int64_t groups = divide_up(users, 2);
    const Shares shares =
        kernels::split_evenly(input.page_rows(), kernels.op.grid, CoreOrder::by_rows);
    const program::Loop rows = kernels.loop(kernels::largest_count(shares));
    for (const Share& share : shares) {
      Patches patches{share.core, {}, {}};
      for (std::int64_t row = share.first; row < share.first + rows.rounds(share.count); ++row) {
        for (std::int64_t user = 0; user < users; ++user) {
          if (user % 2 == 0) patches.groups.emplace_back();
          patches.groups.back().push_back(
              cache_page(cache, nullptr, (row % blocks * kTileSide) + user,
                         row / blocks % cache.side(2), update_idx.value_or(0) / kTileSide));
        }
      }
      patches.before = [&](DataKernel& reader, std::size_t group) {
        const auto index = static_cast<std::int64_t>(group);
        for (std::int64_t i = 0; index % groups == 0 && i < input.page_columns(); ++i)
          reader.read(input, ((share.first + (index / groups)) * input.page_columns()) + i);
      };
      patch_rows(kernels, patches);
    }
  }
};

template std::shared_ptr<const Attributes> defaults_of<CacheWrite>();

}  // namespace npe::detail::ops
