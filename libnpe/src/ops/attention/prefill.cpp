// Attention over a whole sequence, or over one chunk of it whose past is in a paged cache.

#include "ops/attention/prefill.hpp"

namespace npe::detail::ops {

struct Attention : Definition<Attention> {
  bool is_causal = true;
  std::optional<std::int64_t> sliding_window_size;
  std::optional<std::int64_t> chunk_start_idx;
  std::optional<AttentionConfig> program_config;
  std::optional<bool> scales_mask;  ///< If so, an op of its own does that first.
  NPE_FIELDS(is_causal, sliding_window_size, chunk_start_idx, program_config, scales_mask)

  static Signature describe() {
    return {.functions = {"scaled_dot_product_attention", "chunked_scaled_dot_product_attention"},
            .op_codes = {{"sdpa", "scaled_dot_product_attention"},
                         {"scaleddotproductattention", "scaled_dot_product_attention"}},
            .inputs = {{"input_tensor_q"},
                       {"input_tensor_k"},
                       {"input_tensor_v"},
                       {"attn_mask", Parameter::optional},
                       {"page_table_tensor", Parameter::optional}},
            .positional = {"page_table_tensor", "chunk_start_idx"},
            .report_keys =
                "is_causal scale sliding_window_size chunk_start_idx windowed_mode=none "
                "compute_with_storage_grid_size q_chunk_size k_chunk_size exp_approx_mode "
                "max_cores_per_head_batch max_k_splits=1",
            .has_weights = true,
            .family = "attention",
            .config_keys = {"q_chunk_size", "k_chunk_size"}};
  }

  void from_report(ReportedCall& call) override {
    is_causal = call.attributes["is_causal"].flag().value_or(false);
    sliding_window_size = call.attributes["sliding_window_size"].integer();
    chunk_start_idx = call.attributes["chunk_start_idx"].integer();
    program_config = AttentionConfig::printed_in(call.attributes);
    scales_mask = false;
    require(call.op.inputs.size() <= (is_causal && !chunk_start_idx ? 3U : 4U),
            "attention has no model with a sink, or with its start in a tensor");
    if (!chunk_start_idx) return;
    call.op.function = "chunked_scaled_dot_product_attention";
    call.op.inputs.back().name = "page_table_tensor";
  }

  // An op file may give the table by position, where the other function has its mask.
  static const kernels::Input* page_table_of(const Launch& op) {
    return op.inputs.size() > 3 && !op.inputs.back().is_tiled ? &op.inputs.back() : nullptr;
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec& q = op.inputs[0];
    const TensorSpec& k = op.inputs[1];
    const bool is_chunked = op.function.starts_with("chunked");
    for (const TensorSpec& one : std::span(op.inputs).first(3)) {
      require(one.shape.size() == 4 && one.is_tiled && one.type <= DataType::bfloat4_b,
              "Q, K and V have four dimensions, in tiles of bfloat16, bfloat8_b or bfloat4_b");
    }
    if (k.shape != op.inputs[2].shape) refuse_shapes(k, op.inputs[2], "of K and V differ");
    if (q.side(0) != k.side(0) || q.side(2) % k.side(2) != 0 ||
        (!is_chunked && q.side(3) != k.side(3)))
      refuse_shapes(q, k,
                    "of Q and K need one batch and head size, and a whole number of Q's heads for "
                    "each of K's");
    require(
        is_chunked == chunk_start_idx.has_value() && is_chunked == (page_table_of(op) != nullptr),
        "chunked attention, and no other, takes a page table and a chunk_start_idx");
    require(chunk_start_idx.value_or(0) >= 0 && sliding_window_size.value_or(0) >= 0,
            "chunk_start_idx and sliding_window_size cannot be negative");
    if (is_chunked) check_page_table(k, op.inputs.back());
    if (program_config) program_config->check();
    require(config().q_chunk_size != 0 && config().k_chunk_size != 0,
            "program_config: a chunk has at least 32 tokens");
    return {{q.shape, q.type}};
  }

  void choose(DeviceOp& op) override {
    constexpr int kEvenSplitRelease = 72;
    op.before_release(kEvenSplitRelease, OlderKernel::whole_heads);
    choose_attention_precision(op);
    op.program_grid = config().compute_with_storage_grid_size.value_or(op.grid);
    if (page_table_of(op) != nullptr) op.inputs.back().name = "page_table_tensor";
    if (op.input("attn_mask") != nullptr) scales_mask = scales_mask.value_or(true);
  }

  void check(const DeviceOp& op) const override {
    const TensorSpec& q = op.inputs[0];
    const TensorSpec& k = op.inputs[1];
    const kernels::Input* mask = op.input("attn_mask");
    require(std::ranges::none_of(op.inputs, &TensorSpec::is_sharded) && !op.output().is_sharded(),
            "attention's tensors must be interleaved");
    require(q.side(0) % kTileSide == 0, "a head's size must be a multiple of 32");
    require(!is_causal || chunk_start_idx || q.side(1) == k.side(1),
            "causal attention needs as many tokens in Q as in K");
    if (chunk_start_idx) {
      require(*chunk_start_idx % config().q_chunk_size.value_or(kTileSide) == 0 &&
                  *chunk_start_idx % config().k_chunk_size.value_or(kTileSide) == 0,
              "chunk_start_idx must be a multiple of both chunks' sizes");
      require(*chunk_start_idx + q.side(1) <= op.inputs.back().side(0) * k.side(1),
              "the chunk ends beyond the blocks of its page table");
    }
    if (mask == nullptr) return;
    require(!is_causal && !sliding_window_size, "a mask needs is_causal=False, and no window");
    require(!mask->memory.is_l1, "the mask must be in DRAM");
    if (mask->side(0) != k.side(1) || mask->side(1) != q.side(1) ||
        (mask->side(2) > 1 && mask->side(2) != q.side(2)) ||
        (mask->side(3) > 1 && mask->side(3) != q.side(3)))
      refuse_shapes(q, *mask, "of Q and its mask do not fit together");
  }

  // The kernel scales the scores and the mask together, so ttnn first divides the mask.
  std::vector<Op> parts(const DeviceOp& op) const override {
    if (scales_mask != true || op.input("attn_mask") == nullptr) return {};
    Op attention = op.pinned();
    const auto own = std::make_shared<Attention>(*this);
    own->scales_mask = false;
    attention.attributes = own;
    return {op.part("multiply", {*op.input("attn_mask")}), attention};
  }

  void change(const Change& change, const DeviceOp& /*before*/, Op& after) override {
    if (change.core_grid) after.settings.compute_grid = {change.core_grid->x, change.core_grid->y};
    AttentionConfig::change(change, program_config);
  }

  static std::set<std::int64_t> chunks_of(std::int64_t tokens) {
    std::set<std::int64_t> chunks;
    for (const std::int64_t size : {64, 128, 256, 512}) chunks.insert(std::min(size, tokens));
    return chunks;
  }

  std::vector<Candidate> candidates(const DeviceOp& op, const Freedom& freedom) const override {
    std::vector<Change> layouts{{}};
    for (const std::string inputs : {"dram", "l1"}) {
      for (const std::string output : {"dram", "l1"}) {
        if (freedom.moves_tensors && !chunk_start_idx)
          layouts.push_back(
              {.memories = {{"0", inputs}, {"1", inputs}, {"2", inputs}, {"out", output}}});
      }
    }
    const std::int64_t keys = chunk_start_idx ? INT32_MAX : op.inputs[1].batch_height();
    std::vector<Candidate> found;
    for (Change& change : layouts) {
      change.config = {{"grid_x", op.grid.column}, {"grid_y", op.grid.row}};
      for (const std::int64_t q_chunk : chunks_of(op.inputs[0].batch_height())) {
        for (const std::int64_t k_chunk : chunks_of(keys)) {
          change.config["q_chunk_size"] = as_real(q_chunk);
          change.config["k_chunk_size"] = as_real(k_chunk);
          found.push_back({change});
        }
      }
    }
    return found;
  }

  void lower(KernelSet& kernels) const override {
    const AttentionConfig own = config();
    const FlashStep step{own.q_chunk_size.value_or(kTileSide) / kTileSide,
                         own.k_chunk_size.value_or(kTileSide) / kTileSide,
                         kernels.inputs[0].page_columns(), own.exp_approx_mode.value_or(true)};
    PrefillPlan{own.compute_with_storage_grid_size.value_or(kernels.op.grid), step,
                is_causal || chunk_start_idx, sliding_window_size.value_or(0),
                chunk_start_idx.value_or(0) / kTileSide}
        .lower(kernels);
  }

 private:
  AttentionConfig config() const { return program_config.value_or(AttentionConfig{}); }
};

template std::shared_ptr<const Attributes> defaults_of<Attention>();

}  // namespace npe::detail::ops
