// The kernels of group norm, which take one group after another: its mean, its variance, and then
// its output. A mask picks the group's channels out of whole tiles. For each statistic, a team's
// first core reads two bytes from each of the others, one at a time, and multicasts the result.
//
// A sharded input stays in L1 (groupnorm_sharded_v2.cpp). An interleaved one is read three times
// for each group, a tile at a time, and the output is read back to add the group to it
// (groupnorm.cpp). BRISC reads and NCRISC writes.

#include "kernels/forwarding.hpp"
#include "ops/conv/stick_kernels.hpp"
#include "ops/conv/stick_shards.hpp"
#include "ops/norm/group_norm_plan.hpp"

namespace npe::detail::ops {
namespace {

using GroupNormTeam = std::vector<GroupNormCore>;

// Cores that follow each other along rows or columns, as the fewest rectangles.
std::vector<CoreRange> rectangles_of(const GroupNormTeam& team) {
  std::vector<CoreRange> rectangles;
  for (std::size_t first = 0, end = 0; first < team.size(); first = end) {
    MemoryConfig taken;
    rectangles.emplace_back();
    for (std::size_t last = first; last < team.size(); ++last) {
      taken.cores = {last == first ? CoreRange{team[last].core, team[last].core} : taken.bounds(),
                     {team[last].core, team[last].core}};
      if (area(taken.bounds().size()) != static_cast<std::int64_t>(last - first + 1)) continue;
      rectangles.back() = taken.bounds();
      end = last + 1;
    }
  }
  std::erase(rectangles, CoreRange{team[0].core, team[0].core});
  return rectangles;
}

class GroupNormKernels {
 public:
  GroupNormKernels(KernelSet& kernels, const GroupNormPlan& plan)
      : kernels_(kernels),
        plan_(plan),
        input_(kernels.inputs[0]),
        is_sharded_(input_.is_sharded()),
        group_tiles_(plan.group_tiles()),
        groups_(kernels.loop(plan.teams[0][0].images * plan.groups())),
        // Where the blocks do not divide the rows, the last one is shorter, and may be empty.
        last_rows_(plan.rows % plan.block_rows),
        blocks_(kernels.loop(divide_up(plan.rows, plan.block_rows), 1)),
        block_count_(blocks_.rounds(divide_up(plan.rows, plan.block_rows))),
        block_rows_(is_sharded_ ? plan.rows
                                : kernels.loop(plan.block_rows, 2).rounds(plan.block_rows)) {}

  void write() {
    for (const char* name :
         {"in", "reread", "out", "partial", "partials", "statistic", "constants"})
      kernels_.add_circular_buffer(name, 1, 0);
    kernels_.add_circular_buffer("mask", 2, 0);
    kernels_.buffer_bytes = plan_.buffer_bytes(input_, kernels_.output().is_tiled);
    require_room(kernels_.op, as_real(kernels_.buffer_bytes));
    for (const GroupNormTeam& team : plan_.teams) {
      team_ = &team;
      rectangles_ = rectangles_of(team);
      for (const GroupNormCore& member : team) {
        member_ = &member;
        is_sharded_ ? read_for_shard() : read_interleaved();
        feed_masks_and_write();
        is_sharded_ ? compute_on_shard() : compute_interleaved();
      }
    }
  }

 private:
  static constexpr std::int64_t kTileWords = kTileSide * kTileSide / 2;

  bool leads() const { return member_ == team_->data(); }
  std::int64_t others() const { return std::ssize(*team_) - 1; }
  bool has(std::string_view input) const { return kernels_.input(input) != nullptr; }
  // Rows that only pad an image to whole tiles need a second mask.
  bool masks_rows() const { return input_.is_tiled && input_.side(1) % kTileSide != 0; }
  bool repacks() const { return plan_.channels % kTileSide != 0; }
  std::int64_t shard_rows() const { return input_.memory.shard_height / kTileSide; }
  std::int64_t rows_in(std::int64_t block) const {
    const bool is_short = last_rows_ > 0 && !blocks_.is_cut() && block + 1 == block_count_;
    return is_short ? divide_up(last_rows_ * block_rows_, plan_.block_rows) : block_rows_;
  }
  std::int64_t first_tile(std::int64_t round) const {
    return round % plan_.groups() * plan_.group_channels / kTileSide;
  }
  // The tiles of a group's span that are the core's own.
  std::int64_t own_tiles(std::int64_t round) const {
    return std::min(group_tiles_, plan_.width_tiles() - first_tile(round));
  }
  template <class Body>
  void for_each_group(const Body& body) const {
    groups_.run(member_->images * plan_.groups(), body);
  }

  DataKernel start(bool reads) const {
    return kernels_.data_kernel(member_->core, reads ? "BRISC" : "NCRISC",
                                reads ? Noc::noc0 : Noc::noc1, kernels_.cost("matmul.launch"));
  }

  void multicast(DataKernel& reader, std::int64_t bytes) const {
    for (const CoreRange& cores : rectangles_) multicast_with_signal(reader, cores, bytes, "go on");
  }

  void collect_partials(DataKernel& reader) const {
    const std::int64_t bytes = input_.element_bytes();
    reader->wait_front("partial");
    if (leads()) {
      // A whole tile of its own clears the places of the others'.
      reader.read_from(member_->core, is_sharded_ && bytes == 2 ? tile_bytes(input_.type) : bytes);
      reader->read_barrier();
      if (others() > 0) reader->wait("ready", others());
      for (const GroupNormCore& other : std::span(*team_).subspan(1)) {
        reader->read(other.core, bytes, reader.call(bytes, kernels_.cost("read")));
        reader->read_barrier();
      }
      if (!is_sharded_) multicast(reader, 0);
    } else {
      reader->signal("ready", team_->front().core, reader.direct_call(0));
      if (!is_sharded_) reader->wait("go on");
    }
    reader.pop("partial");
  }

  void share_statistic(DataKernel& reader) const {
    if (!leads()) {
      reader->wait("go on").reserve("statistic");
      return reader.push("statistic");
    }
    reader->reserve("partials");
    reader.push("partials");
    reader->wait_front("statistic");
    multicast(reader, input_.element_bytes());
    reader->write_barrier();
    reader.pop("statistic");
  }

  // A shard that is no whole number of tiles wide is copied stick by stick, in and out.
  void repack(DataKernel& reader, const char* buffer, bool is_input) const {
    if (!is_input) reader->wait_front(buffer);
    reader.read_own(input_.memory.shard_height, plan_.channels * input_.element_bytes(),
                    kernels_.cost("direct_call"));
    reader->read_barrier();
    if (is_input) reader->reserve(buffer).push(buffer);
  }

  void read_for_shard() const {
    DataKernel reader = start(true);
    if (repacks() && !input_.is_tiled) repack(reader, "in", true);
    for_each_group([&](std::int64_t /*round*/) {
      for (int statistic = 0; others() > 0 && statistic < 2; ++statistic) {
        collect_partials(reader);
        share_statistic(reader);
      }
    });
    if (repacks() && !kernels_.output().is_tiled) repack(reader, "out", false);
  }

  // A row-major tensor moves in pieces as wide as a tile, and waits only after each row of tiles.
  void move_block(DataKernel& kernel, bool reads, const PlacedTensor& tensor, std::int64_t round,
                  std::int64_t block, std::int64_t tiles) const {
    const std::int64_t across = input_.width() / kTileSide;
    const std::int64_t left = (member_->column * plan_.width_tiles()) + first_tile(round);
    const std::int64_t top =
        member_->first_row + (round / plan_.groups() * plan_.rows) + (block * plan_.block_rows);
    const std::int64_t piece_bytes = kTileSide * tensor.element_bytes();
    for (std::int64_t row = top; row < top + rows_in(block); ++row) {
      for (std::int64_t i = 0; tensor.is_tiled && i < tiles; ++i) {
        kernel.move(reads, tensor, (row * across) + left + i, 0, tensor.page_bytes());
        if (reads) kernel->read_barrier();
      }
      for (std::int64_t i = 0; !tensor.is_tiled && i < kTileSide * tiles; ++i) {
        kernel.move(reads, tensor, (row * kTileSide) + (i / tiles),
                    std::min(across - 1, left + (i % tiles)) * piece_bytes, piece_bytes);
      }
      if (reads && !tensor.is_tiled) kernel->read_barrier();
    }
  }

  // A row-major input is read once for each group, and kept.
  bool reads_input(int sweep) const { return input_.is_tiled || sweep == 0; }

  void read_interleaved() const {
    constexpr std::int64_t kPartialBytes = 16;
    DataKernel reader = start(true);
    const std::int64_t partials = divide_up(plan_.rows, plan_.block_rows) * std::ssize(*team_);
    if (leads()) reader.fill_zeros(round_up(partials * kPartialBytes, tile_bytes(input_.type)));
    const auto fetch = [&](const char* buffer, const PlacedTensor& tensor, std::int64_t round,
                           std::int64_t block, std::int64_t tiles) {
      reader->reserve(buffer);
      move_block(reader, true, tensor, round, block, tiles);
      reader.push(buffer);
    };
    for_each_group([&](std::int64_t round) {
      for (int sweep = 0; sweep < 3; ++sweep) {
        for (std::int64_t block = 0; block < block_count_; ++block) {
          if (reads_input(sweep)) fetch("in", input_, round, block, group_tiles_);
          sweep < 2 ? collect_partials(reader)
                    : fetch("reread", kernels_.output(), round, block, own_tiles(round));
        }
        if (sweep < 2) share_statistic(reader);
      }
    });
  }

  void fetch_mask(DataKernel& writer, const PlacedTensor* mask, std::int64_t round) const {
    const std::int64_t tiles = group_tiles_ * (masks_rows() && !is_sharded_ ? 2 : 1);
    if (mask == nullptr) {
      const std::int64_t words = masks_rows() && !is_sharded_ ? kTileWords : kTileSide / 2;
      return writer.spend(as_real(tiles * words) * kernels_.cost("fill.word"));
    }
    const std::int64_t group = (member_->column * plan_.groups()) + (round % plan_.groups());
    for (std::int64_t i = 0; i < tiles; ++i) {
      const std::int64_t half = i / group_tiles_ * (mask->pages() / 2);
      writer.read(*mask, ((group * group_tiles_) + half + (i % group_tiles_)) % mask->pages());
    }
    writer->read_barrier();
  }

  // A stick of 32 values becomes the first row of a tile's two upper faces.
  void fetch_row_of_tiles(DataKernel& writer, const PlacedTensor& tensor) const {
    const std::int64_t half = kTileSide / 2 * tensor.element_bytes();
    const bool reads_halves = is_sharded_ && kernels_.op.device.arch != "blackhole";
    for (std::int64_t i = 0; i < plan_.width_tiles(); ++i) {
      const std::int64_t page = ((member_->column * plan_.width_tiles()) + i) % tensor.pages();
      writer.move(true, tensor, page, 0, reads_halves ? half : 2 * half);
      if (reads_halves) writer.move(true, tensor, page, half, half);
      if (is_sharded_ && !reads_halves) writer->read_barrier();
    }
    writer->read_barrier();
    writer.read_own(reads_halves ? 0 : plan_.width_tiles(), half, kernels_.cost("direct_call"));
    writer->read_barrier();
  }

  // Two scalers, and for a shard a tile of ones. Then the weight and the bias.
  void make_constants(DataKernel& writer) const {
    writer.fill_zeros(2 * tile_bytes(DataType::bfloat16));
    writer.spend(as_real(is_sharded_ ? kTileWords : kTileSide) * kernels_.cost("fill.word"));
    writer->reserve("constants").push("constants");
    for (const char* name : {"weight", "bias"}) {
      if (has(name)) fetch_row_of_tiles(writer, *kernels_.input(name));
    }
  }

  void feed_masks_and_write() const {
    DataKernel writer = start(false);
    for_each_group([&](std::int64_t round) {
      writer->reserve("mask");
      fetch_mask(writer, kernels_.input("input_mask"), round);
      if (plan_.has_negative_mask) fetch_mask(writer, kernels_.input("negative_mask"), round);
      writer.push("mask");
      if (round == 0) make_constants(writer);
      for (std::int64_t block = 0; !is_sharded_ && block < block_count_; ++block) {
        writer->wait_front("out");
        move_block(writer, false, kernels_.output(), round, block, own_tiles(round));
        writer->write_barrier();
        writer.pop("out");
      }
    });
  }

  // Over tiles of the input's type, `block` at a time.
  Pass over(std::string_view name, Math math, std::int64_t tiles, std::int64_t block = 1) const {
    Pass pass{.name = name,
              .math = math,
              .tiles = tiles,
              .from = input_.type,
              .to = input_.type,
              .block = block};
    if (math != Math::copy) pass.with = input_.type;
    return pass;
  }
  Pass over_group(std::string_view name, Math math, std::int64_t rows) const {
    return over(name, math, rows * group_tiles_, divisors_of(group_tiles_, 8).front());
  }
  // Many tiles into one.
  Pass summed(std::string_view name, Math math, std::int64_t tiles) const {
    Pass pass = over(name, math, 1);
    pass.depth = tiles;
    return pass;
  }

  void hand_in_partial(ComputeKernel& compute, std::int64_t tiles) const {
    compute.run(summed("reduce", Math::reduce_rows, tiles));
    if (!is_sharded_ || others() > 0) compute->reserve("partial").push("partial");
  }

  void await_statistic(ComputeKernel& compute) const {
    if (is_sharded_ && others() == 0) return;
    if (!leads()) {
      compute->wait_front("statistic").pop("statistic");
      return;
    }
    compute->wait_front("partials");
    compute.run(summed("reduce partials", Math::reduce_rows, 1));
    compute->pop("partials").reserve("statistic").push("statistic");
  }

  void invert_deviation(ComputeKernel& compute) const {
    Pass pass = over("deviation", Math::add, 1);
    pass.vector_cycles = kernels_.cost.vector("rsqrt");
    compute.run(pass);
  }

  // A group's first tile may hold the end of the group before, to which it is then added.
  void merge_group(ComputeKernel& compute, std::int64_t round, std::int64_t rows) const {
    const std::int64_t shared =
        round % plan_.groups() * plan_.group_channels % kTileSide == 0 ? 0 : 1;
    Pass pass = over("merge", Math::add, rows * shared);
    compute.run(pass);
    pass = over("merge", Math::copy, rows * (own_tiles(round) - shared));
    compute.run(pass);
  }

  void normalise_on_shard(ComputeKernel& compute, std::int64_t round) const {
    const std::int64_t tiles = plan_.rows * group_tiles_;
    compute->wait_front("mask");
    compute.run(over_group("mask", Math::multiply, plan_.rows));
    if (round == 0) compute->wait_front("constants");
    compute.run(summed("sum", Math::multiply, tiles));
    hand_in_partial(compute, 1);
    await_statistic(compute);
    compute.run(over_group("centre", Math::add, plan_.rows));
    compute.run(over_group("mask again", Math::multiply, plan_.rows));
    compute->pop("mask");
    compute.run(summed("square", Math::multiply, tiles));
    hand_in_partial(compute, 1);
    await_statistic(compute);
    invert_deviation(compute);
    compute.run(over_group("scale", Math::multiply, plan_.rows));
    if (!plan_.has_negative_mask) return merge_group(compute, round, plan_.rows);
    compute.run(over("clear", Math::multiply, plan_.rows * own_tiles(round)));
    compute.run(over("merge", Math::add, plan_.rows * own_tiles(round)));
  }

  void compute_on_shard() const {
    ComputeKernel compute = kernels_.compute(member_->core);
    const std::int64_t width = plan_.width_tiles();
    const std::int64_t tiles = shard_rows() * width;
    if (!input_.is_tiled) {
      if (repacks()) compute->wait_front("in");
      compute.run(tilize_pass(tiles, width, input_.type, input_.type));
    }
    for_each_group([&](std::int64_t round) { normalise_on_shard(compute, round); });
    if (has("weight")) compute.run(over("weight", Math::multiply, tiles));
    if (has("bias")) compute.run(over("bias", Math::add, tiles));
    if (!kernels_.output().is_tiled)
      compute.run(untilize_pass(kernels_, tiles, width, input_.type, input_.type));
    compute->reserve("out").push("out");
  }

  // The first pass of each sweep frees the input's buffer for the next block.
  void take_block(ComputeKernel& compute, int sweep, std::int64_t rows) const {
    if (reads_input(sweep)) compute->wait_front("in");
    if (!input_.is_tiled && sweep == 0)
      compute.run(tilize_pass(rows * group_tiles_, group_tiles_, input_.type, input_.type));
    compute.run(sweep == 0 ? over_group("mask", Math::multiply, rows)
                           : over_group("centre", Math::add, rows));
    if (reads_input(sweep)) compute->pop("in");
    if (sweep > 0) compute.run(over_group("mask again", Math::multiply, rows));
  }

  // The weight and the bias go onto a tile once its last group is in, and until then it is copied.
  void finish_block(ComputeKernel& compute, std::int64_t round, std::int64_t rows) const {
    const bool is_tiled = kernels_.output().is_tiled;
    const std::int64_t tiles = rows * own_tiles(round);
    const std::int64_t done = std::min(
        tiles, rows * ((((round % plan_.groups()) + 1) * plan_.group_channels / kTileSide) -
                       first_tile(round)));
    compute.run(over_group("scale", Math::multiply, rows));
    compute->wait_front("reread");
    if (!is_tiled) compute.run(tilize_pass(tiles, group_tiles_, input_.type, input_.type));
    merge_group(compute, round, rows);
    compute->pop("reread");
    for (const auto& [name, math] : {std::pair("weight", Math::multiply), {"bias", Math::add}}) {
      if (!has(name)) continue;
      compute.run(over(name, math, done));
      compute.run(over(name, Math::copy, tiles - done));
    }
    compute->reserve("out");
    if (!is_tiled)
      compute.run(untilize_pass(kernels_, tiles, group_tiles_, input_.type, input_.type));
    compute->push("out");
  }

  void compute_interleaved() const {
    ComputeKernel compute = kernels_.compute(member_->core);
    for_each_group([&](std::int64_t round) {
      compute->wait_front("mask");
      if (round == 0) compute->wait_front("constants");
      for (int sweep = 0; sweep < 3; ++sweep) {
        for (std::int64_t block = 0; block < block_count_; ++block) {
          const std::int64_t rows = rows_in(block);
          take_block(compute, sweep, rows);
          if (sweep == 1) compute.run(over_group("square", Math::multiply, rows));
          sweep < 2 ? hand_in_partial(compute, rows * group_tiles_)
                    : finish_block(compute, round, rows);
        }
        if (sweep < 2) await_statistic(compute);
        if (sweep == 1) invert_deviation(compute);
      }
      compute->pop("mask");
    });
  }

  KernelSet& kernels_;
  const GroupNormPlan& plan_;
  const PlacedTensor& input_;
  bool is_sharded_;
  std::int64_t group_tiles_;
  program::Loop groups_;
  std::int64_t last_rows_;
  program::Loop blocks_;
  std::int64_t block_count_;
  std::int64_t block_rows_;
  // Whose kernels are being written.
  const GroupNormTeam* team_ = nullptr;
  const GroupNormCore* member_ = nullptr;
  std::vector<CoreRange> rectangles_;
};

}  // namespace

void lower_group_norm(KernelSet& kernels, const GroupNormPlan& plan) {
  if (!kernels.inputs[0].is_sharded() &&
      (!kernels.inputs[0].is_tiled || !kernels.output().is_tiled))
    kernels.unmeasured_part = "group norm of interleaved row-major tensors";
  GroupNormKernels(kernels, plan).write();
}

}  // namespace npe::detail::ops
