// Attention of one new token for each user, over a cache that may be paged.

#include "ops/attention/decode.hpp"

namespace npe::detail::ops {

struct DecodeAttention : Definition<DecodeAttention> {
  bool is_causal = true;
  Shape cur_pos;  ///< For each user, or one for all. It outranks the values of `cur_pos_tensor`.
  std::optional<std::int64_t> sliding_window_size;
  std::optional<AttentionConfig> program_config;
  Shape positions;
  NPE_FIELDS(is_causal, cur_pos, sliding_window_size, program_config)

  static constexpr std::int64_t kUsualCoresPerHead = 16;
  static constexpr std::int64_t kMostCoresPerHead = 64;
  static constexpr std::int64_t kLargestUsualChunk = 512;

  static Signature describe() {
    return {
        .functions = {"scaled_dot_product_attention_decode",
                      "paged_scaled_dot_product_attention_decode"},
        .op_codes = {{"sdpadecode", "scaled_dot_product_attention_decode"},
                     {"scaleddotproductattentiondecode", "scaled_dot_product_attention_decode"}},
        .inputs = {{"input_tensor_q"},
                   {"input_tensor_k"},
                   {"input_tensor_v"},
                   {"page_table_tensor", Parameter::optional},
                   {"cur_pos_tensor", Parameter::optional},
                   {"attn_mask", Parameter::optional}},
        .report_keys =
            "is_causal paged_attention cur_pos scale sliding_window_size k_chunk_size "
            "share_cache compute_with_storage_grid_size q_chunk_size exp_approx_mode "
            "max_cores_per_head_batch max_k_splits=1",
        .has_weights = true,
        .reads_values = true,
        .family = "attention",
        .config_keys = {"k_chunk_size", "max_cores_per_head_batch"}};
  }

  void from_report(ReportedCall& call) override {
    const bool is_paged = call.attributes["paged_attention"].flag() == true;
    if (is_paged) call.op.function = "paged_scaled_dot_product_attention_decode";
    is_causal = call.attributes["is_causal"].flag().value_or(false);
    cur_pos = call.attributes["cur_pos"].integers();
    sliding_window_size = call.attributes["sliding_window_size"].integer();
    program_config = AttentionConfig::printed_in(call.attributes);
    std::vector<std::string> names;
    if (is_causal && cur_pos.empty()) names.emplace_back("cur_pos_tensor");
    if (is_paged) names.emplace_back("page_table_tensor");
    if (!is_causal && call.op.inputs.size() > 3 + names.size()) names.emplace_back("attn_mask");
    require(call.op.inputs.size() == 3 + names.size(), "decode attention has no model with a sink");
    for (std::size_t i = 0; i < names.size(); ++i) call.op.inputs[3 + i].name = names[i];
    if (cur_pos.empty() && call.position) cur_pos = {*call.position};
    TensorSpec& q = call.op.inputs[0];
    if (q.lacks_shards()) q.memory = row_on_each_core(q, call.grid);
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec& q = op.inputs[0];
    const TensorSpec& k = op.inputs[1];
    const kernels::Input* table = op.input("page_table_tensor");
    for (const TensorSpec& one : std::span(op.inputs).first(3)) {
      require(one.shape.size() == 4 && one.is_tiled && one.type <= DataType::bfloat4_b,
              "Q, K and V have four dimensions, in tiles of bfloat16, bfloat8_b or bfloat4_b");
    }
    if (k.shape != op.inputs[2].shape) refuse_shapes(k, op.inputs[2], "of K and V differ");
    if (q.side(3) != 1 || q.side(0) != k.side(0) || q.side(1) % k.side(2) != 0)
      refuse_shapes(
          q, k, "are not [1, users, heads, size] and [users or blocks, KV heads, tokens, size]");
    require(op.function.starts_with("paged") == (table != nullptr),
            "paged attention, and no other, takes a page table");
    require(sliding_window_size.value_or(0) >= 0, "sliding_window_size cannot be negative");
    require(q.side(2) <= area(op.grid), "decode attention needs a core for each user");
    if (table != nullptr) check_page_table(k, *table);
    if (program_config) program_config->check();
    find_positions(op, k.side(1) * (table != nullptr ? table->side(0) : 1));
    return {{q.shape, q.type}};
  }

  void choose(DeviceOp& op) override {
    choose_attention_precision(op);
    if (!program_config && op.function.starts_with("paged"))
      program_config = {{}, kTileSide, kTileSide, {}, 1, {}, {}};
    op.program_grid = config().compute_with_storage_grid_size.value_or(op.grid);
  }

  void check(const DeviceOp& op) const override {
    const TensorSpec& q = op.inputs[0];
    const TensorSpec& k = op.inputs[1];
    const std::int64_t chunk = chunk_tokens(op);
    require((chunk & (chunk - 1)) == 0 && chunk % kTileSide == 0,
            "k_chunk_size must be a power of two, and at least 32");
    require(op.function.starts_with("paged") || (k.side(1) % chunk == 0 && k.side(3) == q.side(2)),
            "the cache needs a batch for each user, and a whole number of chunks");
    require(std::min(most_cores_per_head(op), area(op.program_grid) / (q.side(2) * k.side(2))) <=
                kMostCoresPerHead,
            "at most 64 cores may share a head; give a program_config");
    require(!k.memory.is_l1 && !op.inputs[2].memory.is_l1, "K and V must be in DRAM");
    require(q.is_sharded() ? q.memory.sharding == Sharding::height : !q.memory.is_l1,
            "Q must be in DRAM, or sharded by height");
    require(k.side(2) == 1 || (!op.output().is_sharded() && q.type == DataType::bfloat16),
            "with several KV heads, Q must be bfloat16 and the output interleaved");
    require(!is_causal || op.input("attn_mask") == nullptr, "a mask needs is_causal=False");
  }

  void change(const Change& change, const DeviceOp& /*before*/, Op& after) override {
    if (change.core_grid) after.settings.compute_grid = {change.core_grid->x, change.core_grid->y};
    AttentionConfig::change(change, program_config);
  }

  std::vector<Candidate> candidates(const DeviceOp& op, const Freedom& freedom) const override {
    std::vector<Candidate> found;
    for (const double chunk : {64, 128, 256, 512}) {
      Change change{.config = {{"k_chunk_size", chunk},
                               {"max_cores_per_head_batch", as_real(kUsualCoresPerHead)},
                               {"grid_x", op.grid.column},
                               {"grid_y", op.grid.row}}};
      found.push_back({change});
      change.memories["out"] = op.output().memory.is_l1 ? "dram" : "l1";
      if (freedom.moves_tensors) found.push_back({change});
    }
    return found;
  }

  void lower(KernelSet& kernels) const override {
    const Core grid = config().compute_with_storage_grid_size.value_or(kernels.op.grid);
    DecodePlan{grid,
               most_cores_per_head(kernels.op),
               chunk_tokens(kernels.op) / kTileSide,
               config().exp_approx_mode.value_or(true),
               is_causal,
               sliding_window_size.value_or(0),
               positions}
        .lower(kernels);
  }

 private:
  AttentionConfig config() const { return program_config.value_or(AttentionConfig{}); }

  std::int64_t most_cores_per_head(const Launch& op) const {
    return program_config ? config().max_cores_per_head_batch.value_or(kUsualCoresPerHead)
                          : area(op.grid);
  }

  // Left open, it is the largest power of two that divides an unpaged cache.
  std::int64_t chunk_tokens(const Launch& op) const {
    const std::int64_t given = config().k_chunk_size.value_or(0);
    if (given > 0 || op.function.starts_with("paged")) return given;
    const std::int64_t tokens = op.inputs[1].side(1);
    return std::min(kLargestUsualChunk, tokens & -tokens);
  }

  void find_positions(const Launch& op, std::int64_t capacity) {
    const kernels::Input* tensor = op.input("cur_pos_tensor");
    const std::int64_t users = op.inputs[0].side(2);
    positions = cur_pos.empty() && tensor != nullptr ? tensor->values : cur_pos;
    if (!is_causal) positions = {capacity - 1};
    require(!positions.empty(),
            "its time depends on the decode position, which is unknown; give --position, or an "
            "op's cur_pos");
    if (positions.size() == 1) positions.resize(users, positions[0]);
    require(std::ssize(positions) >= users, "there must be a position for each user");
    positions.resize(users);
    require(
        std::ranges::max(positions) < capacity,
        fmt::format("the position {} lies beyond the cache, which holds {} tokens for each user",
                    std::ranges::max(positions), capacity));
  }
};

template std::shared_ptr<const Attributes> defaults_of<DecodeAttention>();

}  // namespace npe::detail::ops
