// Each core takes some chunks of Q, and for each goes through the chunks of K and V that it can see
// (sdpa/device/kernels). A sample runs the same fraction of every Q chunk's steps, and of the work
// at its two ends.

#include "kernels/forwarding.hpp"
#include "ops/attention/prefill.hpp"
#include "ops/attention/sharing.hpp"

namespace npe::detail::ops {
namespace {

constexpr std::int64_t kMostQChunks = 1 << 22;

// A chunk of Q, as far as one writing of the program has it.
struct QChunk {
  std::int64_t head = 0;  // Counted over all batches.
  std::int64_t index = 0;
  std::int64_t first_step = 0;
  std::int64_t steps = 0;
  double masked_steps = 0;
  double ends = 1;                 // How many chunks' first reads and last writes it stands for.
  std::int64_t place_in_head = 0;  // Among its core's chunks.
};

class PrefillKernels {
 public:
  PrefillKernels(KernelSet& kernels, const PrefillPlan& plan)
      : kernels_(kernels),
        plan_(plan),
        step_(plan.step),
        q_(kernels.inputs[0]),
        mask_(kernels.input("attn_mask")),
        page_table_(kernels.op.input("page_table_tensor")),
        is_streamed_(!kernels.op.fp32_dest_acc),
        q_rows_(q_.batch_height() / kTileSide),
        key_rows_(page_table_ ? plan.first_row + q_rows_
                              : kernels.inputs[1].batch_height() / kTileSide),
        q_chunks_(divide_up(q_rows_, step_.rows)),
        steps_(kernels.cost,
               is_streamed_ ? step_.streamed_passes(kernels) : step_.passes(kernels, false)),
        rescaling_(kernels.cost, step_.rescaling(kernels, is_streamed_)),
        masking_(kernels.cost, step_.masking(mask_ ? mask_->type : DataType::bfloat16)),
        finishing_(kernels.cost, step_.finishing(kernels)) {}

  void write() {
    require(q_.batches() * q_chunks_ <= kMostQChunks, "Q has more than 4,194,304 chunks");
    const Shares shares =
        kernels_.op.uses(OlderKernel::whole_heads) ? split_by_heads() : split_by_chunks();
    const bool has_chains =
        !plan_.is_causal && plan_.window == 0 && !kernels_.op.predates(kernels::kFlushingRelease);
    const std::vector<ChainLink> links = has_chains ? plan_chains(kernels_.op, shares, q_chunks_)
                                                    : std::vector<ChainLink>(shares.size());
    add_buffers(shares[0].count);

    // The cores of a chain must keep equal steps in each chunk.
    const bool is_chained =
        std::ranges::any_of(links, [](const auto& one) { return one.head >= 0; });
    std::int64_t most = is_chained ? chunk_at(0).steps : 0;
    for (const Share& share : is_chained ? Shares() : shares) {
      std::int64_t steps = 0;
      for (std::int64_t i = 0; i < share.count; ++i) steps += chunk_at(share.unit(i)).steps;
      most = std::max(most, steps);
    }
    const double fraction = as_real(kernels_.loop(most).rounds(most)) / as_real(most);
    for (std::size_t i = 0; i < shares.size(); ++i) {
      const std::vector<QChunk> chunks = chunks_of(shares[i], fraction);
      read(shares[i].core, chunks, links[i]);
      compute(shares[i].core, chunks);
      write(shares[i].core, chunks);
    }
    for (std::int64_t i = 0; i < area(plan_.grid); ++i) {
      const Core core = core_in(plan_.grid, i);
      if (std::ranges::count(shares, core, &Share::core) == 0) write(core, {});
    }
  }

 private:
  // Causal chunks are dealt in pairs, a short one with a long one.
  Shares split_by_chunks() const {
    const std::int64_t together = plan_.is_causal && q_chunks_ % 2 == 0 ? 2 : 1;
    Shares shares =
        kernels::split_evenly(q_.batches() * q_chunks_ / together, plan_.grid, CoreOrder::by_rows);
    for (Share& share : shares)
      share = {share.core, share.first * together, share.count * together};
    return shares;
  }

  // Earlier releases split the batch first, then the heads, and a head's chunks only among the
  // cores that are left. Causal chunks are paired only if those parts are equal and even.
  Shares split_by_heads() {
    const std::int64_t batch = q_.side(3);
    const std::int64_t heads = q_.side(2);
    const std::int64_t batch_parts = std::min(batch, area(plan_.grid));
    const std::int64_t head_parts = std::min(heads, area(plan_.grid) / batch_parts);
    const std::int64_t chunk_parts =
        std::min(q_chunks_, area(plan_.grid) / batch_parts / head_parts);
    pairs_chunks_ &= q_chunks_ % (2 * chunk_parts) == 0;
    const auto part = [](std::int64_t length, std::int64_t parts, std::int64_t index) {
      const std::int64_t size = divide_up(length, parts);
      return std::pair(index * size, std::clamp<std::int64_t>(length - (index * size), 0, size));
    };
    Shares shares;
    for (std::int64_t i = 0; i < batch_parts * head_parts * chunk_parts; ++i) {
      const auto [user, users] = part(batch, batch_parts, i / chunk_parts / head_parts);
      const auto [head, own_heads] = part(heads, head_parts, i / chunk_parts % head_parts);
      const auto [chunk, chunks] = part(q_chunks_, chunk_parts, i % chunk_parts);
      if (const std::int64_t count = users * own_heads * chunks; count > 0)
        shares.push_back(
            {core_in(plan_.grid, i), (((user * heads) + head) * q_chunks_) + chunk, count});
    }
    return shares;
  }

  void add_buffers(std::int64_t most_chunks) {
    const std::int64_t q_tiles = step_.rows * step_.depth;
    const std::int64_t k_tiles = step_.keys * step_.depth;
    const std::int64_t score_tiles = step_.rows * step_.keys;
    kernels_.add_circular_buffer("q", most_chunks > 1 ? 2 : 1, q_tiles * q_.page_bytes());
    kernels_.add_circular_buffer("k", 2, k_tiles * kernels_.inputs[1].page_bytes());
    kernels_.add_circular_buffer("v", 2, k_tiles * kernels_.inputs[2].page_bytes());
    kernels_.add_circular_buffer("mask", 2, mask_ ? score_tiles * mask_->page_bytes() : 0);
    kernels_.add_circular_buffer("constants", 1, 2 * step_.kept_tile_bytes());
    const std::int64_t out_rows = is_streamed_ ? std::min<std::int64_t>(4, step_.rows) : step_.rows;
    kernels_.add_circular_buffer("out", 1, out_rows * step_.depth * kernels_.output().page_bytes());
    // The scores, two outputs, five columns of statistics, and the tiles that masks are made of.
    kernels_.buffer_bytes +=
        (score_tiles + (2 * q_tiles) + (5 * step_.rows) + 3) * step_.kept_tile_bytes();
    if (writes_masks()) kernels_.buffer_bytes += 2 * score_tiles * tile_bytes(DataType::bfloat4_b);
  }

  // Otherwise the compute kernel stamps a few constant tiles on the scores.
  bool writes_masks() const { return !is_streamed_ && plan_.window > 0 && mask_ == nullptr; }

  QChunk chunk_at(std::int64_t unit) const {
    const std::int64_t place = unit % q_chunks_;
    const std::int64_t zigzag = place % 2 == 0 ? place / 2 : q_chunks_ - 1 - (place / 2);
    QChunk chunk{unit / q_chunks_, pairs_chunks_ ? zigzag : place};
    const std::int64_t top = plan_.first_row + (chunk.index * step_.rows);
    // Only the streaming kernel skips the chunks outside a window.
    const bool skips = is_streamed_ && plan_.window > 0;
    const std::int64_t reach =
        divide_up(plan_.is_causal ? plan_.window - 1 : plan_.window / 2, kTileSide);
    std::int64_t end = plan_.is_causal ? top + step_.rows : key_rows_;
    if (skips && !plan_.is_causal) end = top + step_.rows + reach;
    if (skips) chunk.first_step = std::max<std::int64_t>(0, top - reach) / step_.keys;
    chunk.steps = std::max<std::int64_t>(
        1, divide_up(std::min(end, key_rows_), step_.keys) - chunk.first_step);
    // About half of the tiles of a chunk on the diagonal, or on a window's edge, are masked.
    const int diagonals = plan_.is_causal ? 1 : 0;
    const int edges = skips ? 2 : diagonals;
    chunk.masked_steps = mask_ || writes_masks()
                             ? as_real(chunk.steps)
                             : edges * as_real(divide_up(step_.rows, step_.keys)) / 2;
    return chunk;
  }

  std::vector<QChunk> chunks_of(const Share& share, double fraction) const {
    std::vector<QChunk> chunks;
    kernels::WholeCounts steps;
    double ends = 0;
    double masked_steps = 0;
    for (std::int64_t i = 0; i < share.count; ++i) {
      QChunk chunk = chunk_at(share.unit(i));
      chunk.place_in_head = share.unit(i) - std::max(share.first, chunk.head * q_chunks_);
      chunk.steps = steps.take(fraction * as_real(chunk.steps));
      ends += fraction;
      masked_steps += fraction * chunk.masked_steps;
      if (chunk.steps == 0) continue;
      chunk.ends = std::exchange(ends, 0);
      chunk.masked_steps = std::exchange(masked_steps, 0);
      chunks.push_back(chunk);
    }
    if (!chunks.empty()) chunks.back().ends += ends;
    if (!chunks.empty()) chunks.back().masked_steps += masked_steps;
    return chunks;
  }

  // Of Q or the output. Rows beyond the sequence are padding.
  void move_rows(DataKernel& kernel, bool reads, const QChunk& chunk,
                 kernels::WholeCounts& counts) const {
    const PlacedTensor& tensor = reads ? q_ : kernels_.output();
    const std::int64_t top = chunk.index * step_.rows;
    const std::int64_t tiles = std::min(step_.rows, q_rows_ - top) * step_.depth;
    PacedTiles paced(kernel, reads, area(plan_.grid), tensor.page_bytes());
    for (std::int64_t i = 0, end = counts.take(chunk.ends * as_real(tiles)); i < end; ++i)
      paced.move(tensor, (((chunk.head * q_rows_) + top) * step_.depth) + (i % tiles));
    paced.finish();
    if (reads) kernel.fill_zeros(((step_.rows * step_.depth) - tiles) * tensor.page_bytes());
  }

  // A core that passes a chunk on reads it with one barrier.
  void read_keys(DataKernel& reader, const PlacedTensor& tensor, const QChunk& chunk,
                 std::int64_t step, bool passes_on) const {
    const std::int64_t heads = q_.side(2);
    const std::int64_t head = chunk.head % heads / (heads / tensor.side(2));
    const std::int64_t top = step * step_.keys;
    const std::int64_t rows = std::clamp<std::int64_t>(key_rows_ - top, 0, step_.keys);
    PacedTiles paced(reader, true, area(plan_.grid), passes_on ? 1 : q_.page_bytes());
    for (std::int64_t row = top; row < top + rows; ++row) {
      const std::int64_t first = cache_page(tensor, page_table_, chunk.head / heads, head, row);
      for (std::int64_t i = 0; i < step_.depth; ++i) paced.move(tensor, first + i);
    }
    paced.finish();
    if (rows < step_.keys)
      reader.fill_zeros((step_.keys - rows) * step_.depth * tensor.page_bytes());
  }

  void feed(DataKernel& reader, const std::string& buffer, const QChunk& chunk, std::int64_t step,
            const ChainLink& link) const {
    const PlacedTensor& tensor = kernels_.inputs[buffer == "k" ? 1 : 2];
    const bool is_shared = link.head == chunk.head;
    const bool passes_on = is_shared && chunk.place_in_head < link.forwarded_chunks;
    const bool receives = is_shared && link.from;
    const std::int64_t bytes = step_.keys * step_.depth * tensor.page_bytes();
    reader->reserve(buffer);
    if (receives) {
      kernels::receive_block(reader, kernels_.cost, buffer, link.from.value_or(Core{}));
      reader.push(buffer);
    } else {
      read_keys(reader, tensor, chunk, step, passes_on);
    }
    if (passes_on && link.multicast) {
      kernels::multicast_block(reader, kernels_.cost, buffer, *link.multicast, link.receivers,
                               bytes);
      reader->flush();
    }
    if (passes_on && link.to)
      kernels::forward_block(reader, kernels_.cost, buffer, *link.to, bytes);
    if (!receives) reader.push(buffer);
  }

  void read_mask(DataKernel& reader, const QChunk& chunk, std::int64_t step) const {
    const std::int64_t heads = q_.side(2);
    const std::int64_t plane = (chunk.head / heads % mask_->side(3) * mask_->side(2)) +
                               (chunk.head % heads % mask_->side(2));
    const std::int64_t rows = mask_->batch_height() / kTileSide;
    const std::int64_t columns = mask_->page_columns();
    reader->reserve("mask");
    PacedTiles paced(reader, true, area(plan_.grid), q_.page_bytes());
    const std::int64_t top = chunk.index * step_.rows;
    for (std::int64_t row = top; row < std::min(q_rows_, top + step_.rows); ++row) {
      for (std::int64_t i = step * step_.keys; i < std::min(columns, (step + 1) * step_.keys); ++i)
        paced.move(*mask_, (((plane * rows) + (row % rows)) * columns) + i);
      paced.finish();
    }
    reader.push("mask");
  }

  void read(Core core, const std::vector<QChunk>& chunks, const ChainLink& link) const {
    DataKernel reader = kernels_.reader(core, true);
    kernels::WholeCounts q_tiles;
    std::int64_t user = -1;
    for (const QChunk& chunk : chunks) {
      if (page_table_ && std::exchange(user, chunk.head / q_.side(2)) != chunk.head / q_.side(2))
        read_table_row(kernels_, reader, *kernels_.input("page_table_tensor"), user);
      reader->reserve("q");
      move_rows(reader, true, chunk, q_tiles);
      reader.push("q");
      for (std::int64_t step = chunk.first_step; step < chunk.first_step + chunk.steps; ++step) {
        feed(reader, "k", chunk, step, link);
        if (mask_) read_mask(reader, chunk, step);
        feed(reader, "v", chunk, step, link);
      }
    }
  }

  // K is freed once the scores are there, and V is needed only then.
  void compute(Core core, const std::vector<QChunk>& chunks) const {
    ComputeKernel kernel = kernels_.compute(core);
    auto [steps, rescaling, masking, finishing] =
        std::tuple(steps_, rescaling_, masking_, finishing_);
    if (!chunks.empty()) kernel->wait_front("constants");
    for (const QChunk& chunk : chunks) {
      kernel->wait_front("q");
      for (std::int64_t step = 0; step < chunk.steps; ++step) {
        kernel->wait_front("k");
        steps.run(kernel, 0.5);
        kernel->pop("k");
        if (mask_) kernel->wait_front("mask");
        masking.run(kernel, chunk.masked_steps / as_real(chunk.steps));
        if (mask_) kernel->pop("mask");
        kernel->wait_front("v");
        steps.run(kernel, 0.5);
        kernel.spend(kernels_.cost("attention.step"));
        rescaling.run(kernel, 1 - (chunk.ends / as_real(chunk.steps)));
        kernel->pop("v");
      }
      kernel->reserve("out");
      finishing.run(kernel, chunk.ends);
      kernel->pop("q").push("out");
    }
  }

  void write(Core core, const std::vector<QChunk>& chunks) const {
    constexpr std::int64_t kWindowEdgeTiles = 4;
    const std::int64_t tile = step_.kept_tile_bytes();
    DataKernel writer = kernels_.writer(core, true);
    std::int64_t edge_tiles = plan_.is_causal ? 1 : 0;
    if (plan_.window > 0) edge_tiles = kWindowEdgeTiles;
    if (mask_ || writes_masks()) edge_tiles = 0;
    writer.fill_zeros((1 + edge_tiles) * tile);
    if (!chunks.empty()) writer->reserve("constants").push("constants");
    writer.spend(as_real(edge_tiles * tile) / 4 * kernels_.cost("fill.word"));
    kernels::WholeCounts tiles;
    for (const QChunk& chunk : chunks) {
      writer->wait_front("out");
      move_rows(writer, false, chunk, tiles);
      writer->write_barrier();
      writer.pop("out");
    }
  }

  KernelSet& kernels_;
  const PrefillPlan& plan_;
  const FlashStep& step_;
  const PlacedTensor& q_;
  const PlacedTensor* mask_;
  const kernels::Input* page_table_;
  bool is_streamed_;
  bool pairs_chunks_ = plan_.is_causal;
  std::int64_t q_rows_;  // Of one head, in tiles.
  std::int64_t key_rows_;
  std::int64_t q_chunks_;
  kernels::RepeatedPasses steps_;
  kernels::RepeatedPasses rescaling_;
  kernels::RepeatedPasses masking_;
  kernels::RepeatedPasses finishing_;
};

}  // namespace

void PrefillPlan::lower(KernelSet& kernels) const { PrefillKernels(kernels, *this).write(); }

}  // namespace npe::detail::ops
