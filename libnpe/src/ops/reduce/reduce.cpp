// Over the width, the cores share the rows of tiles, and over the height, the columns. A tall
// tensor may be cut into slices that are reduced apart. A row-major one is tilized on the way.

#include "ops/reduce/reduce.hpp"

#include "ops/layout/moves.hpp"
#include "ops/reduce/fold.hpp"

namespace npe::detail::ops {
namespace {

class ReduceKernels {
 public:
  ReduceKernels(KernelSet& kernels, const Reduce& reduce)
      : kernels_(kernels),
        op_(kernels.op),
        reduce_(reduce),
        input_(kernels.inputs[0]),
        output_(kernels.output()),
        rows_(divide_up(input_.side(1), kTileSide)),
        columns_(divide_up(input_.side(0), kTileSide)),
        uses_vectors_(reduce.on_vector_engine || input_.type == DataType::int32) {
    fold_.in_bytes = tile_bytes(input_.type);
    fold_.out_bytes = tile_bytes(output_.type);
    fold_.constant_bytes = tile_bytes(input_.type == DataType::float32 ? input_.type : DataType{});
    fold_.write = [this](DataKernel& writer, const Share& /*share*/, std::int64_t unit,
                         std::int64_t /*step*/) { write(writer, unit); };
  }

  void lower() {
    if (reduce_.dim == ReduceDim::w && !input_.is_tiled) return over_row_major_width();
    if (reduce_.dim != ReduceDim::h) return over_width();
    over_height();
  }

 private:
  // The newest kernels read four tiles for each barrier, where every core has that many.
  static constexpr std::int64_t kBatch = 4;
  static constexpr std::int64_t kMostTilesToTilize = 8;

  bool reads_batches() const { return !op_.uses(OlderKernel::barrier_per_page); }

  // The matrix engine multiplies each tile by one of constants, or pools it.
  Pass reducing_pass() {
    Pass pass{"reduce", Math::reduce_columns, 1, input_.type, output_.type, DataType::bfloat16};
    if (reduce_.dim != ReduceDim::h)
      pass.math = reduce_.math_op == ReduceMath::sum && reads_batches() ? Math::multiply
                                                                        : Math::reduce_rows;
    if (!uses_vectors_) return pass;
    return {.name = "reduce",
            .from = input_.type,
            .to = output_.type,
            .vector_cycles = kernels_.cost.vector("maximum")};
  }

  void choose_passes(std::int64_t tiles_per_step = 1) {
    Pass pass = reducing_pass();
    const DataType type = input_.type;
    if (uses_vectors_)
      fold_.closing_passes = {{"within", Math::copy, 1, type, type, {}, 1, 1, pass.vector_cycles}};
    if (!input_.is_tiled) {
      fold_.filling_cycles = fill_cycles(kernels_, tile_bytes(type));
      pass.depth = tiles_per_step;
      pass.vector_cycles *= as_real(tiles_per_step);
      fold_.step_passes = {{"tilize", Math::tilize, tiles_per_step, type, type, {}, tiles_per_step},
                           pass};
    } else if (reduce_.negate) {
      const Pass negation{
          "negate", Math::copy, 1, type, type, {}, 1, 1, kernels_.cost.vector("neg")};
      fold_.step_passes = {negation, pass};
      fold_.closing_passes = {negation};
    } else {
      fold_.accumulation = pass;
    }
  }

  // Shards along the other dimension are reduced where they lie.
  Shares shares_of(std::int64_t units, Sharding in_place) {
    const auto suits = [&](const TensorSpec& tensor) {
      return tensor.is_tiled && tensor.memory.is_l1 && tensor.memory.sharding == in_place;
    };
    if (!suits(input_) || !suits(output_))
      return kernels::split_evenly(units, op_.grid, CoreOrder::by_columns);
    kernels_.unmeasured_part = "reductions within shards";
    fold_.write = nullptr;
    return kernels::split_by_shards(output_);
  }

  void over_width() {
    const bool takes_both = reduce_.dim == ReduceDim::hw;
    fold_.steps = columns_ * (takes_both ? rows_ : 1);
    const std::int64_t units = input_.pages() / fold_.steps;
    const Shares shares =
        takes_both ? Shares{{{0, 0}, 0, units}} : shares_of(units, Sharding::height);
    fold_.read = [&](DataKernel& reader, const Share& /*share*/, std::int64_t unit,
                     std::int64_t step) { reader.read(input_, (unit * fold_.steps) + step); };
    if (reads_batches() && fold_.write && shares.back().count * fold_.steps >= kBatch)
      fold_.batch = kBatch;
    choose_passes();
    fold_.lower(kernels_, shares);
  }

  // A core keeps as many columns under way as its registers hold.
  void over_height() {
    const std::int64_t slices = reduce_.num_h_slices;
    const std::int64_t slice_rows = divide_up(rows_, slices);
    const Shares shares = shares_of(input_.batches() * slices * columns_, Sharding::width);
    const std::int64_t tiles = input_.is_tiled ? 1 : std::min(slice_rows, kMostTilesToTilize);
    fold_.steps = divide_up(slice_rows, tiles);
    fold_.in_bytes *= tiles;
    if (input_.is_tiled) fold_.abreast = op_.register_tiles() - (uses_vectors_ ? 1 : 0);
    if (reads_batches() && fold_.write && fold_.abreast == kBatch &&
        (slices > 1 || shares.back().count >= kBatch))
      fold_.batch = kBatch;
    fold_.read = [&](DataKernel& reader, const Share& /*share*/, std::int64_t unit,
                     std::int64_t step) {
      const std::int64_t first = (unit / columns_ % slices * slice_rows) + (step * tiles);
      for (std::int64_t row = first; row < first + tiles; ++row)
        read_tile(reader, unit / columns_ / slices, row, unit % columns_);
    };
    choose_passes(tiles);
    fold_.lower(kernels_, shares);
  }

  // A slice that reaches beyond the tensor takes zeros there, or the last tile again.
  void read_tile(DataKernel& reader, std::int64_t batch, std::int64_t row, std::int64_t column) {
    if (!input_.is_tiled) {
      const std::int64_t top = row * kTileSide;
      read_rows(reader, (batch * input_.side(1)) + top, input_.side(1) - top, column, 1);
    } else if (row < rows_ || reduce_.math_op != ReduceMath::sum) {
      reader.read(input_, (((batch * rows_) + std::min(row, rows_ - 1)) * columns_) + column);
    } else {
      reader.fill_zeros(input_.page_bytes());
    }
  }

  // The place is cleared first, since the rows may not fill it.
  void read_rows(DataKernel& reader, std::int64_t first, std::int64_t most, std::int64_t column,
                 std::int64_t tiles) {
    const std::int64_t left = column * kTileSide;
    reader.read_own(tiles, tile_bytes(input_.type), kernels_.cost("direct_call"));
    reader->read_barrier();
    for (std::int64_t row = first; row < first + std::min(most, kTileSide); ++row)
      reader.move_row(true, input_, row, left, std::min(tiles * kTileSide, input_.side(0) - left));
    reader->read_barrier();
  }

  // The cores share single rows, and take up to 32 of theirs at a time.
  void over_row_major_width() {
    const Shares rows = kernels::split_evenly(input_.height(), op_.grid, CoreOrder::by_rows);
    const std::int64_t tiles = std::min(columns_, kMostTilesToTilize);
    Shares shares;
    for (const Share& own : rows)
      shares.push_back({own.core, own.first, divide_up(own.count, kTileSide), 1, kTileSide});
    const auto rows_from = [&](const Share& share, std::int64_t row) {
      const Share& own = rows[&share - shares.data()];
      return std::min(kTileSide, own.first + own.count - row);
    };
    fold_.steps = divide_up(columns_, tiles);
    fold_.in_bytes *= tiles;
    fold_.read = [&](DataKernel& reader, const Share& share, std::int64_t row, std::int64_t step) {
      read_rows(reader, row, rows_from(share, row), step * tiles, tiles);
    };
    fold_.write = [&](DataKernel& writer, const Share& share, std::int64_t row,
                      std::int64_t /*step*/) {
      for (std::int64_t i = 0; i < rows_from(share, row); ++i)
        writer.move_row(false, output_, row + i, 0, 1);
      writer->write_barrier();
    };
    choose_passes(tiles);
    fold_.lower(kernels_, shares);
  }

  void write(DataKernel& writer, std::int64_t unit) const {
    if (output_.is_tiled) {
      writer.write(output_, unit);
      return writer.release_writes();
    }
    const std::int64_t left = unit % columns_ * kTileSide;
    const std::int64_t right = std::min(left + kTileSide, output_.side(0));
    for (std::int64_t column = left; column < right; column += kFaceSide)
      writer.move_row(false, output_, unit / columns_, column, std::min(kFaceSide, right - column));
    writer->write_barrier();
  }

  KernelSet& kernels_;
  const Launch& op_;
  const Reduce& reduce_;
  const PlacedTensor& input_;
  const PlacedTensor& output_;
  std::int64_t rows_;  // Of tiles, in a batch.
  std::int64_t columns_;
  bool uses_vectors_;
  Fold fold_;
};

}  // namespace

const std::vector<std::string_view>& names_of(ReduceMath /*any*/) {
  static const std::vector<std::string_view> kNames{"sum", "max", "min"};
  return kNames;
}

const std::vector<std::string_view>& names_of(ReduceDim /*any*/) {
  static const std::vector<std::string_view> kNames{"w", "h", "hw"};
  return kNames;
}

std::vector<std::size_t> descending_dims(const DeviceOp& op, const Shape& dims) {
  std::vector<std::size_t> found;
  for (const std::int64_t dim : dims) found.push_back(op.dimension(dim));
  std::ranges::sort(found, std::greater());
  require(std::ranges::adjacent_find(found) == found.end(), "a dimension is named twice");
  return found;
}

void choose_accumulation(DeviceOp& op) {
  op.fp32_dest_acc = op.call.settings.fp32_dest_acc.value_or(true);
  op.fidelity = op.call.settings.fidelity.value_or(highest_fidelity_with_fp32(op));
}

Signature Reduce::describe() {
  return {.functions = {"reduce"},
          .op_codes = {{"reduce", "reduce"}},
          .report_keys =
              "math_op dim scaler negate post_mul_scaler scaler_mode row_major_w_dense_path "
              "row_major_h_dense_path use_sfpu_reduce num_h_slices output_layout",
          .family = "reduce"};
}

void Reduce::from_report(ReportedCall& call) {
  const std::string math = call.attributes["math_op"].name();
  at_place("math_op", [&] { math_op = value_named<ReduceMath>(math == "avg" ? "sum" : math); });
  at_place("dim", [&] { dim = value_named<ReduceDim>(call.attributes["dim"].name()); });
  num_h_slices = call.attributes["num_h_slices"].integer().value_or(1);
  on_vector_engine = call.attributes["use_sfpu_reduce"].flag() == true;
  negate = call.attributes["negate"].flag() == true ||
           (math_op == ReduceMath::min && !call.attributes["use_sfpu_reduce"]);
  tiled_output = call.output.is_tiled;
  call.add_older_kernel(!call.attributes["num_h_slices"], OlderKernel::barrier_per_page);
}

std::vector<TensorSpec> Reduce::infer(const DeviceOp& op) {
  const TensorSpec& input = op.inputs[0];
  Shape shape = input.shape;
  require(num_h_slices == 1 || (dim == ReduceDim::h && num_h_slices > 1 &&
                                num_h_slices <= divide_up(input.side(1), kTileSide)),
          "num_h_slices: only a reduction over the height has slices, of at least one tile each");
  if (dim != ReduceDim::h) shape.back() = 1;
  if (dim != ReduceDim::w && shape.size() > 1) shape[shape.size() - 2] = num_h_slices;
  TensorSpec output = op.like_first(shape);
  output.is_tiled = tiled_output.value_or(input.is_tiled && num_h_slices == 1);
  require(dim == ReduceDim::h ? num_h_slices == 1 || !output.is_tiled
                              : output.is_tiled == input.is_tiled,
          "tiled_output: the reduction cannot give that layout");
  require(input.is_tiled || dim != ReduceDim::hw, "a reduction over both sides needs tiles");
  return {output};
}

void Reduce::choose(DeviceOp& op) {
  choose_accumulation(op);
  op.before_release(kernels::kNewestRelease, OlderKernel::barrier_per_page);
}

void Reduce::check(const DeviceOp& op) const {
  const DataType type = op.inputs[0].type;
  require(type < DataType::uint16 && type != DataType::bfloat4_b,
          "a reduction cannot take bfloat4_b, uint16 or uint8");
}

void Reduce::lower(KernelSet& kernels) const {
  if (!kernels.inputs[0].is_tiled) kernels.unmeasured_part = "reductions of row-major tensors";
  ReduceKernels(kernels, *this).lower();
}

template std::shared_ptr<const Attributes> defaults_of<Reduce>();

}  // namespace npe::detail::ops
