// Each user's KV heads are dealt to cores. Where there are cores to spare, several split a head's
// chunks, and merge their results up a binary tree (sdpa_decode/device/kernels).

#include <bit>

#include "ops/attention/decode.hpp"

namespace npe::detail::ops {
namespace {

struct DecodeCore {
  Core core;
  std::int64_t user = 0;
  std::int64_t first_head = 0;
  FlashStep step;
  std::int64_t first_chunk = 0;
  std::int64_t chunks = 0;
  bool has_last_chunk = false;
  std::optional<Core> parent;
  int round = 0;                  // In which its parent merges its result.
  std::vector<int> child_rounds;  // In order.
};

class DecodeKernels {
 public:
  DecodeKernels(KernelSet& kernels, const DecodePlan& plan)
      : kernels_(kernels),
        plan_(plan),
        q_(kernels.inputs[0]),
        mask_(kernels.input("attn_mask")),
        users_(std::ssize(plan.positions)),
        kv_heads_(kernels.inputs[1].side(2)) {
    const std::int64_t cores_per_user =
        std::min(area(plan.grid), plan.most_cores_per_head * users_ * kv_heads_) / users_;
    require(cores_per_user > 0, "decode attention needs a core for each user");
    cores_per_head_ = std::max<std::int64_t>(1, cores_per_user / kv_heads_);
    heads_per_core_ = divide_up(kv_heads_, cores_per_user);
    while (kv_heads_ % heads_per_core_ != 0) ++heads_per_core_;
    cores_per_user_ = cores_per_head_ * kv_heads_ / heads_per_core_;
  }

  void write() {
    std::vector<DecodeCore> cores(users_ * cores_per_user_);
    for (std::int64_t i = 0; i < std::ssize(cores); ++i) place(i, cores);
    add_buffers(std::ranges::max(cores, {}, [](const auto& one) { return one.step.keys; }).step);
    const program::Loop chunks = kernels_.loop(
        std::max<std::int64_t>(1, std::ranges::max(cores, {}, &DecodeCore::chunks).chunks));
    for (DecodeCore& core : cores) {
      if (core.chunks > 0) core.chunks = chunks.rounds(core.chunks);
      read(core);
      if (core.chunks == 0) continue;
      compute(core);
      write(core);
    }
  }

 private:
  // With a sharded Q, each user's first core is the one that holds it.
  Core core_at(std::int64_t index) const {
    if (!q_.is_sharded() && !kernels_.output().is_sharded()) return core_in(plan_.grid, index);
    const std::int64_t user = index / cores_per_user_;
    return core_in(plan_.grid, index % cores_per_user_ == 0 ? user : users_ + index - user - 1);
  }

  void place(std::int64_t index, std::vector<DecodeCore>& cores) const {
    DecodeCore& own = cores[index];
    const std::int64_t rank = index % cores_per_head_;
    own.core = core_at(index);
    own.user = index / cores_per_user_;
    own.first_head = index % cores_per_user_ / cores_per_head_ * heads_per_core_;
    const std::int64_t position = plan_.positions[own.user];
    if (position < 0) return;
    const auto fitting = static_cast<std::int64_t>(
        std::bit_ceil(static_cast<std::uint64_t>((position / kTileSide) + 1)));
    own.step = {
        q_.batch_height() / kTileSide,
        plan_.chunk_rows > 0 ? plan_.chunk_rows : std::min(fitting, kernels_.op.register_tiles()),
        q_.page_columns(), plan_.approximates,
        plan_.is_causal && q_.side(1) <= kTileSide / 2 && q_.type == DataType::bfloat16};
    const std::int64_t tokens = own.step.keys * kTileSide;
    const std::int64_t skipped =
        plan_.window > 0 ? std::max<std::int64_t>(0, position + 1 - plan_.window) / tokens : 0;
    const std::int64_t all = (position / tokens) + 1 - skipped;
    // The first core takes the last chunks.
    const std::int64_t sharers = std::min(all, cores_per_head_);
    if (rank >= sharers) return;
    const std::int64_t from_last = sharers - 1 - rank;
    own.first_chunk = skipped + (from_last * (all / sharers)) + std::min(all % sharers, from_last);
    own.chunks = (all / sharers) + (from_last < all % sharers ? 1 : 0);
    own.has_last_chunk = rank == 0;
    if (rank == 0) return;
    own.round = std::countr_one(static_cast<std::uint64_t>(cores_per_head_ - 1 - rank));
    DecodeCore& parent = cores[index - std::min(rank, std::int64_t{1} << own.round)];
    own.parent = parent.core;
    parent.child_rounds.insert(std::ranges::upper_bound(parent.child_rounds, own.round), own.round);
  }

  void add_buffers(const FlashStep& step) {
    const std::int64_t tile = step.kept_tile_bytes();
    const std::int64_t out_tiles = step.rows * step.depth;
    const std::int64_t k_tiles = step.keys * step.depth;
    kernels_.add_circular_buffer("q", 1, out_tiles * tile);
    kernels_.add_circular_buffer("k", 2, k_tiles * kernels_.inputs[1].page_bytes());
    kernels_.add_circular_buffer("v", 2, k_tiles * kernels_.inputs[2].page_bytes());
    kernels_.add_circular_buffer("mask", 1, step.rows * step.keys * tile);
    kernels_.add_circular_buffer("child", 1, (out_tiles + (2 * step.rows)) * tile);
    kernels_.add_circular_buffer("out", 1, out_tiles * tile);
    const auto rounds = std::bit_width(static_cast<std::uint64_t>(cores_per_head_ - 1));
    // The scores, the outputs and statistics so far, and what each round of children sends.
    kernels_.buffer_bytes += ((step.rows * step.keys) + (3 * out_tiles) + (9 * step.rows) + 3 +
                              (static_cast<std::int64_t>(rounds) * (out_tiles + (2 * step.rows)))) *
                             tile;
  }

  void read_q(DataKernel& reader, const DecodeCore& own) const {
    const std::int64_t tiles = own.step.rows * own.step.depth;
    const std::int64_t bytes = q_.page_bytes() / (own.step.has_half_tiles ? 2 : 1);
    reader->reserve("q");
    if (q_.is_sharded()) {
      const std::int64_t pieces = own.step.has_half_tiles ? tiles : 1;
      for (std::int64_t i = 0; i < pieces; ++i)
        reader.read_from(core_at(own.user * cores_per_user_), tiles * bytes / pieces);
    } else {
      for (std::int64_t i = 0; i < tiles; ++i)
        reader.move(true, q_, ((own.user * tiles) + i) % q_.pages(), 0, bytes);
    }
    reader->read_barrier();
    reader.push("q");
  }

  void read_chunk(DataKernel& reader, const DecodeCore& own, const std::string& buffer,
                  std::int64_t head, std::int64_t chunk) const {
    const PlacedTensor& cache = kernels_.inputs[buffer == "k" ? 1 : 2];
    const kernels::Input* table = kernels_.op.input("page_table_tensor");
    PacedTiles paced(reader, true, users_ * cores_per_user_,
                     q_.page_bytes() / (own.step.has_half_tiles ? 2 : 1));
    reader->reserve(buffer);
    for (std::int64_t row = chunk * own.step.keys; row < (chunk + 1) * own.step.keys; ++row) {
      const std::int64_t first = cache_page(cache, table, own.user, head, row);
      for (std::int64_t i = 0; i < own.step.depth; ++i) paced.move(cache, first + i);
    }
    paced.finish();
    reader.push(buffer);
  }

  void read_mask(DataKernel& reader, const DecodeCore& own, std::int64_t chunk) const {
    reader->reserve("mask");
    for (std::int64_t i = 0; i < own.step.rows * own.step.keys; ++i) {
      const std::int64_t row = (own.user * own.step.rows) + (i / own.step.keys);
      reader.read(*mask_,
                  ((row * mask_->page_columns()) + (chunk * own.step.keys) + (i % own.step.keys)) %
                      mask_->pages());
    }
    reader->read_barrier();
    reader.push("mask");
  }

  void read(const DecodeCore& own) const {
    DataKernel reader = kernels_.reader(own.core, true);
    if (const PlacedTensor* positions = kernels_.input("cur_pos_tensor")) {
      read_table_row(kernels_, reader, *positions, 0);
      reader.read_from(own.core, aligned_row_bytes(kernels_.op, *positions));
      reader->read_barrier();
    }
    if (own.chunks == 0) return;
    reader->reserve("position").push("position");
    read_q(reader, own);
    if (const PlacedTensor* table = kernels_.input("page_table_tensor"))
      read_table_row(kernels_, reader, *table, own.user);
    for (std::int64_t head = own.first_head; head < own.first_head + heads_per_core_; ++head) {
      for (std::int64_t chunk = own.first_chunk; chunk < own.first_chunk + own.chunks; ++chunk) {
        read_chunk(reader, own, "k", head, chunk);
        if (mask_) read_mask(reader, own, chunk);
        read_chunk(reader, own, "v", head, chunk);
      }
    }
  }

  void compute(const DecodeCore& own) const {
    kernels::OpCosts& cost = kernels_.cost;
    const FlashStep& step = own.step;
    const Pass keep{"keep", Math::copy, step.rows};
    const Pass keep_output{"keep output", Math::copy, step.rows * step.depth};
    kernels::RepeatedPasses steps(cost, step.passes(kernels_, true));
    kernels::RepeatedPasses rescaling(cost, step.rescaling(kernels_, false));
    kernels::RepeatedPasses masking(cost, step.masking(DataType::bfloat16));
    kernels::RepeatedPasses keeping(cost, {keep, keep});
    kernels::RepeatedPasses leaving(cost, {keep_output});
    kernels::RepeatedPasses finishing(cost, step.finishing(kernels_));
    ComputeKernel kernel = kernels_.compute(own.core);
    kernel->wait_front("q");
    for (std::int64_t head = 0; head < heads_per_core_; ++head) {
      for (std::int64_t chunk = 0; chunk < own.chunks; ++chunk) {
        const bool is_masked =
            mask_ != nullptr || (plan_.is_causal && own.has_last_chunk && chunk + 1 == own.chunks);
        kernel->wait_front("k");
        steps.run(kernel, 0.25);
        kernel->pop("k");
        if (mask_ || (is_masked && head == 0)) kernel->wait_front("mask");
        masking.run(kernel, is_masked ? 1 : 0);
        if (mask_) kernel->pop("mask");
        steps.run(kernel, 0.5);
        kernel->wait_front("v");
        steps.run(kernel, 0.25);
        kernel->pop("v");
        rescaling.run(kernel, chunk > 0 ? 1 : 0);
        keeping.run(kernel);
      }
      // Both sides of a merge are rescaled.
      for (std::size_t child = 0; child < own.child_rounds.size(); ++child) {
        kernel->wait_front("child");
        leaving.run(kernel);
        rescaling.run(kernel, 2);
        keeping.run(kernel);
        kernel->pop("child");
      }
      kernel->reserve("out");
      (own.parent ? keeping : finishing).run(kernel);
      leaving.run(kernel);
      kernel->push("out");
    }
  }

  // Tiles before the position are zeros, and those after it are filled once and copied.
  void make_constants(DataKernel& writer, const DecodeCore& own) const {
    const std::int64_t tile = own.step.kept_tile_bytes();
    writer->wait_front("position");
    writer.fill_zeros(2 * tile);
    if (!plan_.is_causal) return;
    const bool has_later_tiles =
        (plan_.positions[own.user] / kTileSide % own.step.keys) + 1 < own.step.keys;
    writer.read_own((own.step.rows * own.step.keys) - (has_later_tiles ? 1 : 0), tile,
                    kernels_.cost("direct_call"));
    writer.spend(as_real(tile) / 4 * (has_later_tiles ? 1.5 : 0.5) * kernels_.cost("fill.word"));
    writer->read_barrier();
    if (!mask_) writer->reserve("mask").push("mask");
  }

  // A group of heads fills only some rows of its tiles, each of which is two lines.
  void write_output(DataKernel& writer, const DecodeCore& own, std::int64_t head) const {
    const PlacedTensor& output = kernels_.output();
    const std::int64_t first = own.user * own.step.rows * own.step.depth;
    const std::int64_t group = q_.side(1) / kv_heads_;
    PacedTiles paced(writer, false, users_ * cores_per_user_, output.page_bytes());
    for (std::int64_t i = 0; kv_heads_ == 1 && i < own.step.rows * own.step.depth; ++i)
      paced.move(output, (first + i) % output.pages());
    for (std::int64_t i = 0; kv_heads_ > 1 && i < 2 * group * own.step.depth; ++i) {
      const std::int64_t row = (head * group) + (i / 2 % group);
      paced.move(output,
                 (first + (row / kTileSide * own.step.depth) + (i / 2 / group)) % output.pages(),
                 kTileSide / 2 * std::max<std::int64_t>(1, output.element_bytes()));
    }
  }

  void write(const DecodeCore& own) const {
    const std::int64_t column_bytes = own.step.rows * own.step.kept_tile_bytes();
    const std::array sizes{column_bytes, column_bytes, column_bytes * own.step.depth};
    DataKernel writer = kernels_.writer(own.core, true);
    make_constants(writer, own);
    for (std::int64_t head = own.first_head; head < own.first_head + heads_per_core_; ++head) {
      for (const int round : own.child_rounds) {
        writer->wait(fmt::format("round {}", round)).reserve("child");
        for (const std::int64_t bytes : sizes) {
          writer.read_from(own.core, bytes);
          writer->read_barrier();
        }
        writer.push("child");
      }
      writer->wait_front("out");
      if (own.parent) {
        for (const std::int64_t bytes : sizes)
          writer->write(*own.parent, bytes, writer.direct_call(bytes));
        writer->write_barrier().signal(fmt::format("round {}", own.round), *own.parent,
                                       writer.direct_call(0));
      } else if (!kernels_.output().is_sharded()) {
        write_output(writer, own, head);
      }
      writer->write_barrier();
      writer.pop("out");
    }
  }

  KernelSet& kernels_;
  const DecodePlan& plan_;
  const PlacedTensor& q_;
  const PlacedTensor* mask_;
  std::int64_t users_;
  std::int64_t kv_heads_;
  std::int64_t cores_per_head_ = 1;
  std::int64_t heads_per_core_ = 1;
  std::int64_t cores_per_user_ = 1;
};

}  // namespace

void DecodePlan::lower(KernelSet& kernels) const {
  kernels.add_circular_buffer("position", 1, 0);
  DecodeKernels(kernels, *this).write();
}

}  // namespace npe::detail::ops
