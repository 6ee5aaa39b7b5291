#include "ops/layout/reshape_kernels.hpp"

#include <map>
#include <numeric>

#include "ops/layout/moves.hpp"

namespace npe::detail::ops {
namespace {

/// Elements that follow each other in both tiles.
struct Segment {
  std::int64_t from = 0;
  std::int64_t to = 0;
  std::int64_t elements = 0;
};

/// What one output tile is made of, by the input's page.
struct TileMap {
  TileMap(const TensorSpec& input, const TensorSpec& output, std::int64_t page) {
    const std::int64_t batch = page / output.page_columns() * kTileSide / output.batch_height();
    const std::int64_t top = page / output.page_columns() * kTileSide % output.batch_height();
    const std::int64_t left = page % output.page_columns() * kTileSide;
    const std::int64_t right = std::min(left + kTileSide, output.side(0));
    for (std::int64_t row = top; row < std::min(top + kTileSide, output.side(1)); ++row) {
      const std::int64_t start = ((batch * output.side(1)) + row) * output.side(0);
      for (std::int64_t column = left; column < right;) {
        column += add(input, start + column, offset_in_tile(row, column),
                      std::min(right - column, kFaceSide - (column % kFaceSide)));
      }
    }
  }

  /// Each input tile has as many entries as the one with the most segments.
  std::int64_t entries() const { return most_segments * std::ssize(segments); }

  std::map<std::int64_t, std::vector<Segment>> segments;
  std::int64_t most_segments = 0;

 private:
  // Returns how many of the elements from `index` on lie in one line of the input.
  std::int64_t add(const TensorSpec& input, std::int64_t index, std::int64_t to,
                   std::int64_t most) {
    const std::int64_t column = index % input.side(0);
    const std::int64_t rows = index / input.side(0);
    const std::int64_t row = (rows / input.side(1) * input.batch_height()) + (rows % input.side(1));
    const std::int64_t count =
        std::min({most, input.side(0) - column, kFaceSide - (column % kFaceSide)});
    const std::int64_t from = offset_in_tile(row, column);
    std::vector<Segment>& own =
        segments[(row / kTileSide * input.page_columns()) + (column / kTileSide)];
    if (own.empty() || own.back().from + own.back().elements != from ||
        own.back().to + own.back().elements != to)
      own.push_back({from, to});
    own.back().elements += count;
    most_segments = std::max(most_segments, std::ssize(own));
    return count;
  }
};

// Every tile's list is as long as the longest. The lists repeat, so a long op need not try all.
std::int64_t entries_per_tile(const Launch& op) {
  constexpr std::int64_t kTilesToTry = 256;
  const std::int64_t pages = op.output().pages();
  std::int64_t most = 0;
  const auto include = [&](std::int64_t page) {
    most = std::max(most, TileMap(op.inputs[0], op.output(), page).entries());
  };
  for (std::int64_t i = 0; i < std::min(pages, kTilesToTry); ++i) {
    include(i);
    if (pages > kTilesToTry) include(((i * (pages / kTilesToTry)) + (i * i)) % pages);
  }
  return most + (most % kL1Alignment);
}

class TileReshape {
 public:
  explicit TileReshape(KernelSet& kernels)
      : kernels_(kernels), entries_(entries_per_tile(kernels.op)) {
    constexpr std::int64_t kWordsPerEntry = 4;
    const PlacedTensor& output = kernels.output();
    map_ = {{{output.pages(), entries_ * kWordsPerEntry}, DataType::uint32, false}, {}, 0};
    kernels.add_circular_buffer("map", 1, map_.page_bytes());
    kernels.add_circular_buffer("in", 1, output.page_bytes());
    kernels.buffer_bytes += output.page_bytes();
  }

  void add_core(const Share& share, const program::Loop& tiles) {
    DataKernel reader = kernels_.reader(share.core, false);
    DataKernel writer = kernels_.writer(share.core, false);
    tiles.run(share.count, [&](std::int64_t i) {
      const TileMap map(kernels_.inputs[0], kernels_.output(), share.unit(i));
      read(reader, map, share.unit(i));
      write(writer, map, share, i);
    });
    writer.pop("in");
  }

 private:
  double scan(std::int64_t loads) {
    return as_real(std::max<std::int64_t>(0, loads)) * kernels_.cost("scan.step");
  }

  void read(DataKernel& reader, const TileMap& map, std::int64_t page) {
    reader->reserve("map");
    reader.read(map_, page);
    reader->read_barrier();
    reader.push("map");
    for (const auto& [source, segments] : map.segments) {
      reader->reserve("in");
      reader.read(kernels_.inputs[0], source);
      reader->read_barrier();
      reader.push("in");
      reader.spend(scan(map.most_segments + std::ssize(segments)));
    }
    reader.spend(scan(entries_ - map.entries()));
  }

  // It gives a tile back only when it finds a segment of the next one.
  void write(DataKernel& writer, const TileMap& map, const Share& share, std::int64_t round) {
    const std::int64_t bytes = kernels_.output().element_bytes();
    LocalCopies copies(kernels_, writer, share.core, false);
    writer->wait_front("map");
    for (bool holds_tile = round > 0; const auto& [source, segments] : map.segments) {
      if (std::exchange(holds_tile, true)) writer.pop("in");
      writer->wait_front("in");
      writer.spend(as_real(std::ssize(segments)) * kernels_.cost("reshape.segment"));
      for (const auto& [from, to, elements] : segments)
        copies.copy(from * bytes, to * bytes, elements * bytes);
      copies.wait();
      writer.spend(scan(map.most_segments - std::ssize(segments)));
    }
    writer.spend(scan(entries_ - map.entries()));
    writer.write(kernels_.output(), share.unit(round));
    writer->write_barrier();
    writer.pop("map");
  }

  KernelSet& kernels_;
  std::int64_t entries_;
  PlacedTensor map_;
};

/// A piece ends where a row of the input or of the output does.
class RowReshape {
 public:
  explicit RowReshape(KernelSet& kernels)
      : kernels_(kernels),
        from_bytes_(kernels.inputs[0].page_bytes()),
        to_bytes_(kernels.output().page_bytes()),
        is_aligned_(from_bytes_ % kL1Alignment == 0 && to_bytes_ % kL1Alignment == 0) {}

  /// The fewest rows of the input that make whole rows of the output.
  std::int64_t period() const { return to_bytes_ / std::gcd(from_bytes_, to_bytes_); }
  std::int64_t pieces_in(std::int64_t rows) const {
    return rows + (rows * from_bytes_ / to_bytes_) - (rows / period());
  }
  std::int64_t buffer_bytes() const { return (2 * from_bytes_) + to_bytes_; }

  void write_kernel(DataKernel kernel, const Share& rows, const program::Loop& pieces) {
    constexpr std::int64_t kSlots = 8;
    const bool waits_for_each = is_aligned_ || kernels_.op.uses(OlderKernel::barrier_per_write);
    LocalCopies copies(kernels_, kernel, rows.core, true);
    std::int64_t at = rows.first * from_bytes_;
    std::int64_t rows_under_way = 0;
    if (rows.count == 0) return;
    pieces.run(pieces_in(rows.count), [&](std::int64_t /*piece*/) {
      const std::int64_t from = at % from_bytes_;
      const std::int64_t to = at % to_bytes_;
      const std::int64_t bytes = std::min(from_bytes_ - from, to_bytes_ - to);
      if (from == 0) read_row(kernel, at / from_bytes_);
      if (rows_under_way >= (waits_for_each ? 1 : kSlots)) {
        kernel->write_barrier();
        rows_under_way = 0;
      }
      if (is_aligned_) {
        kernel.move(false, kernels_.output(), at / to_bytes_, to, bytes);
        ++rows_under_way;
      } else {
        copies.copy(from, to, bytes);
        copies.wait();
      }
      if (!is_aligned_ && to + bytes == to_bytes_) {
        kernel.move(false, kernels_.output(), at / to_bytes_, 0, round_up(to_bytes_, kL1Alignment));
        ++rows_under_way;
      }
      at += bytes;
    });
    kernel->write_barrier();
  }

 private:
  // A row of DRAM that is not aligned is read with a margin.
  void read_row(DataKernel& kernel, std::int64_t row) const {
    constexpr std::int64_t kAlignment = 64;
    const PlacedTensor& input = kernels_.inputs[0];
    const bool is_exact = input.memory.is_l1 || from_bytes_ % kAlignment == 0;
    kernel->flush();
    kernel.move(true, input, row, 0,
                is_exact ? from_bytes_ : round_up(from_bytes_, kAlignment) + kAlignment);
    kernel->read_barrier();
  }

  KernelSet& kernels_;
  std::int64_t from_bytes_;
  std::int64_t to_bytes_;
  bool is_aligned_;
};

}  // namespace

void reshape_tiles(KernelSet& kernels) {
  const Shares shares =
      kernels::split_evenly(kernels.output().pages(), kernels.op.grid, CoreOrder::by_columns);
  const program::Loop tiles = kernels.loop(kernels::largest_count(shares));
  TileReshape reshape(kernels);
  for (const Share& share : shares) reshape.add_core(share, tiles);
}

void reshape_rows(KernelSet& kernels, bool on_both_processors) {
  RowReshape reshape(kernels);
  require_room(kernels.op, reshape.buffer_bytes());
  kernels.buffer_bytes += reshape.buffer_bytes() * (on_both_processors ? 2 : 1);
  const std::int64_t rows = kernels.inputs[0].pages();
  const std::int64_t period = reshape.period();
  const std::int64_t each = round_up(divide_up(rows, area(kernels.op.grid)), period);
  const auto first_half = [&](std::int64_t count) { return count / period / 2 * period; };
  const program::Loop pieces =
      kernels.loop(reshape.pieces_in(each - (on_both_processors ? first_half(each) : 0)));
  for (std::int64_t first = 0; first < rows; first += each) {
    const Core core = core_in(kernels.op.grid, first / each, true);
    const std::int64_t count = std::min(each, rows - first);
    const std::int64_t own = on_both_processors ? first_half(count) : count;
    reshape.write_kernel(kernels.reader(core, false), {core, first, own}, pieces);
    if (on_both_processors)
      reshape.write_kernel(kernels.writer(core, false), {core, first + own, count - own}, pieces);
  }
}

}  // namespace npe::detail::ops
