// The place of the largest element. Along the last two dimensions, RISC-V cores compare the
// elements one by one: all cores for rows, and only one for tiles.

#include "ops/definition.hpp"
#include "ops/layout/chain.hpp"
#include "ops/layout/moves.hpp"
#include "ops/reduce/fold.hpp"

namespace npe::detail::ops {
namespace {

// The vector engine keeps the largest so far and its place, for a whole tile.
void argmax_of_batches(KernelSet& kernels, std::size_t dim) {
  const PlacedTensor& input = kernels.inputs[0];
  const Axis axis(input, dim);
  kernels::OpCosts& cost = kernels.cost;
  const double cycles = cost.vector("gt") + (2 * cost.vector("where")) + cost.vector("fill");
  Fold{
      .steps = axis.length,
      .read = axis_reader(input, axis),
      .write = unit_writer(kernels.output()),
      .accumulation = Pass{"argmax", Math::copy, 1, input.type, DataType::uint32, {}, 1, 1, cycles},
      .in_bytes = input.page_bytes(),
      .out_bytes = kernels.output().page_bytes()}
      .lower(kernels, kernels::split_evenly(axis.units, kernels.op.grid, CoreOrder::by_rows));
}

void argmax_of_tiles(KernelSet& kernels, std::size_t dim) {
  const PlacedTensor& input = kernels.inputs[0];
  const PlacedTensor& output = kernels.output();
  const Axis axis(input, dim);
  const double elements =
      as_real(input.batches() * input.side(0) * input.side(1)) / as_real(input.pages());
  kernels.buffer_bytes += input.page_bytes() + output.page_bytes();
  DataKernel kernel = kernels.reader({0, 0}, false);
  kernels.loop(axis.units).run(axis.units, [&](std::int64_t unit) {
    kernels.loop(axis.length, 1).run(axis.length, [&](std::int64_t step) {
      kernel.read(input, axis.page(unit, step));
      kernel->read_barrier();
      kernel.spend(elements * kernels.cost("argmax.element"));
    });
    const auto pages_before = [&](std::int64_t done) {
      return std::llround(as_real(done) * as_real(output.pages()) / as_real(axis.units));
    };
    for (std::int64_t page = pages_before(unit); page < pages_before(unit + 1); ++page) {
      kernel.write(output, page);
      kernel->write_barrier();
    }
  });
}

/// Each core searches its part of the rows behind one page of the output, on both of its
/// processors. The first core then compares what they found, and starts the next round.
class RowSearch {
 public:
  RowSearch(KernelSet& kernels, bool takes_all, Core grid)
      : kernels_(kernels),
        input_(kernels.inputs[0]),
        takes_all_(takes_all),
        rounds_(kernels.output().pages()),
        rows_(input_.height() / rounds_),
        // The parts are counted in aligned pieces of bfloat16, whatever the type.
        piece_(read_alignment(kernels.op, input_) / 2),
        shares_(kernels::split_evenly(divide_up(input_.side(0), piece_), grid,
                                      CoreOrder::by_columns)) {}

  void lower() {
    kernels_.add_circular_buffer("half", 1, 2 * shares_[0].count * piece_ * input_.element_bytes());
    kernels_.buffer_bytes += 2 * std::ssize(shares_) * found_bytes();
    const std::int64_t own_rows = takes_all_ ? rows_ : divide_up(rows_, 2);
    const program::Loop rounds = kernels_.loop(rounds_);
    const program::Loop rows = kernels_.loop(own_rows, 1);
    for (const Share& share : shares_) {
      DataKernel first = kernels_.reader(share.core, false);
      DataKernel second = kernels_.writer(share.core, false);
      rounds.run(rounds_, [&](std::int64_t round) {
        if (round > 0) start_round(first, share);
        if (own_rows < rows_) {
          if (round > 0) first.pop("half");
          second->reserve("half");
          search(second, share, rows, (round * rows_) + own_rows, rows_ - own_rows);
          second.push("half");
        }
        search(first, share, rows, round * rows_, own_rows);
        if (own_rows < rows_) first->wait_front("half");
        end_round(first, share, round, as_real(rows.rounds(own_rows)) / as_real(own_rows));
      });
    }
  }

 private:
  std::int64_t found_bytes() const { return round_up(kernels_.output().page_bytes(), kTileSide); }
  static bool leads(const Share& share) { return share.first == 0; }

  void search(DataKernel& kernel, const Share& share, const program::Loop& rows,
              std::int64_t first_row, std::int64_t count) const {
    const std::int64_t left = share.first * piece_;
    const std::int64_t width = std::min(share.count * piece_, input_.side(0) - left);
    rows.run(count, [&](std::int64_t row) {
      kernel.move_row(true, input_, first_row + row, left, width);
      kernel->read_barrier();
      kernel.spend(as_real(width) * kernels_.cost("argmax.element"));
    });
  }

  // The cores are some full columns and a part of one more.
  void start_round(DataKernel& kernel, const Share& share) const {
    if (!leads(share)) {
      kernel->wait("start");
      return;
    }
    const auto signal = [&](Core from, Core to) {
      TransferOptions options = kernel.direct_call(program::kSignalBytes);
      options.signal = "start";
      if (to != Core{}) kernel->multicast(from, to, program::kSignalBytes, options);
    };
    const Core last = shares_.back().core;
    if (last.column > 0) signal({}, {last.column - 1, kernels_.op.grid.row - 1});
    signal({last.column, 0}, last);
    kernel->write_barrier();
  }

  void end_round(DataKernel& kernel, const Share& share, std::int64_t round,
                 double sampled_part) const {
    if (!leads(share)) {
      for (int sent = 0; sent < 2; ++sent)
        kernel->write(Core{}, found_bytes(), kernel.direct_call(found_bytes()));
      kernel->write_barrier().signal("done", {}, kernel.direct_call(0));
      return;
    }
    if (shares_.size() > 1) kernel->wait("done", std::ssize(shares_) - 1);
    kernel.spend((takes_all_ ? 1 : as_real(rows_) * sampled_part) * as_real(std::ssize(shares_)) *
                 kernels_.cost("argmax.element"));
    kernel.write(kernels_.output(), round);
    kernel->write_barrier();
  }

  KernelSet& kernels_;
  const PlacedTensor& input_;
  bool takes_all_;
  std::int64_t rounds_;
  std::int64_t rows_;  // Of a round.
  std::int64_t piece_;
  Shares shares_;
};

}  // namespace

struct Argmax : Definition<Argmax> {
  std::optional<std::int64_t> dim;  ///< Without one, over all elements.
  bool keepdim = false;
  std::optional<bool> use_multicore;  ///< Earlier releases could search rows on one core.
  std::optional<bool> tiled_output;   ///< That of the device op along a batch dimension.
  std::size_t axis = 0;
  NPE_FIELDS(dim, keepdim, use_multicore, tiled_output)

  static Signature describe() {
    return {.functions = {"argmax"},
            .op_codes = {{"argmax", "argmax"}, {"argmaxnc", "argmax"}},
            .positional = {"dim", "keepdim"},
            .report_keys = "dim keepdim use_multicore",
            .family = "reduce"};
  }

  // A `dim` above 0 counts from a rank that a report does not show, so the shapes must tell.
  void from_report(ReportedCall& call) override {
    const TensorSpec& input = call.op.inputs[0];
    Shape& shape = call.output.shape;
    keepdim = call.output.is_tiled || call.attributes["keepdim"].flag() == true;
    use_multicore = call.attributes["use_multicore"].flag();
    if (call.output.is_tiled) tiled_output = true;
    if (!call.attributes["dim"]) {
      shape.assign(keepdim ? input.shape.size() : 1, 1);
      return;
    }
    const std::int64_t named = call.attributes["dim"].integer().value_or(0);
    const std::size_t rank = input.shape.size() - (keepdim ? 0 : 1);
    if (shape.size() > rank && shape.front() == 1) shape.erase(shape.begin());
    for (std::int64_t tried = -1; !dim && tried >= -std::ssize(input.shape); --tried) {
      const bool suits = named < 0 ? tried == named : (tried < -2) == call.output.is_tiled;
      if (suits && reduced(input.shape, input.shape.size() + tried) == shape) dim = tried;
    }
    require(dim.has_value(), "its shapes do not show which dimension it searches");
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec& input = op.inputs[0];
    axis = op.dimension(dim.value_or(-1));
    require(dim || !input.is_tiled, "dim: argmax of tiles needs one");
    require(tiled_output != true || (keepdim && is_along_batches(input)),
            "tiled_output: needs keepdim and a batch dimension");
    const Shape shape =
        dim ? reduced(input.shape, axis) : Shape(keepdim ? input.shape.size() : 1, 1);
    return {{shape, DataType::uint32, tiled_output == true, {input.memory.is_l1}}};
  }

  void choose(DeviceOp& op) override { op.outputs[0].type = DataType::uint32; }

  void check(const DeviceOp& op) const override {
    const TensorSpec& input = op.inputs[0];
    require(!input.is_sharded() && !op.output().is_sharded(), "argmax takes no sharded tensors");
    require(input.type == DataType::bfloat16 || input.type == DataType::float32 ||
                (!input.is_tiled && input.type != DataType::uint8),
            "argmax takes bfloat16 or float32, and in rows also integers of 16 or 32 bits");
  }

  std::vector<Op> parts(const DeviceOp& op) const override {
    const TensorSpec& input = op.inputs[0];
    const bool untilizes = is_along_batches(input) && tiled_output != true;
    if (!untilizes && (input.is_tiled || axis + 1 == input.shape.size())) return {};
    Chain chain(op);
    chain.to_tiles();
    Argmax step = *this;
    if (untilizes) step.tiled_output = step.keepdim = true;
    chain.add("argmax", step.copy(), {{}, op.output().memory});
    chain.to_rows();
    return chain.calls;
  }

  void lower(KernelSet& kernels) const override {
    const TensorSpec& input = kernels.inputs[0];
    if (kernels.output().is_sharded()) kernels.refuse("for a sharded output");
    kernels.unmeasured_part = "argmax";
    if (input.is_tiled && tiled_output == true) return argmax_of_batches(kernels, axis);
    if (input.is_tiled && !is_along_batches(input)) return argmax_of_tiles(kernels, axis);
    if (input.is_tiled || axis + 1 < input.shape.size())
      kernels.refuse("as one device op along that dimension");
    RowSearch(kernels, !dim, use_multicore == false ? Core{1, 1} : kernels.op.grid).lower();
  }

 private:
  bool is_along_batches(const TensorSpec& input) const { return axis + 2 < input.shape.size(); }

  Shape reduced(Shape shape, std::size_t along) const {
    shape[along] = 1;
    if (!keepdim && shape.size() > 1) shape.erase(shape.begin() + static_cast<std::int64_t>(along));
    return shape;
  }
};

template std::shared_ptr<const Attributes> defaults_of<Argmax>();

}  // namespace npe::detail::ops
