// A part of a tensor. Tiles become rows and tiles again, if it begins within one or has steps.

#include "ops/definition.hpp"
#include "ops/layout/chain.hpp"
#include "ops/layout/moves.hpp"
#include "ops/layout/pieces.hpp"

namespace npe::detail::ops {

struct Slice : Definition<Slice> {
  Shape start;
  Shape end;
  Shape steps;
  std::optional<bool> always_copies;  ///< Also if it seems to be the whole tensor.
  NPE_FIELDS(start, end, steps, always_copies)

  static Signature describe() {
    return {.functions = {"slice"},
            .op_codes = {{"slice", "slice"}},
            .positional = {"start", "end", "steps"},
            .report_keys = "slice_start slice_end step output_mem_config_inherited"};
  }

  void from_report(ReportedCall& call) override {
    call.keep_inputs(1);
    Shape& shape = call.op.inputs[0].shape;
    start = call.attributes["slice_start"].integers();
    steps = call.attributes["step"].integers();
    const Shape printed_end = call.attributes["slice_end"].integers();
    const auto is_in_range = [](std::int64_t place) {
      return place >= 0 && std::cmp_less_equal(place, UINT32_MAX);
    };
    require(
        std::ranges::all_of(start, is_in_range) && std::ranges::all_of(printed_end, is_in_range),
        "its start or its end is out of range");
    start.insert(start.begin(), std::max(shape.size(), start.size()) - start.size(), 0);
    steps.insert(steps.begin(), std::max(start.size(), steps.size()) - steps.size(), 1);
    check_steps();
    // The dimensions before the last four are at least as long as the slice shows them.
    const std::int64_t hidden = std::ssize(start) - std::ssize(shape);
    require(shape.size() == call.output.shape.size() &&
                (hidden == 0 || (printed_end.size() == start.size() && hidden <= 4)),
            kHiddenDimensions);
    for (std::int64_t dim = hidden; dim-- > 0;) {
      shape.insert(shape.begin(), printed_end[dim]);
      call.output.shape.insert(call.output.shape.begin(),
                               divide_up(printed_end[dim] - start[dim], steps[dim]));
    }
    call.op.inputs[0].check();
    call.output.check();
    // The output of tiles may count their padding, which the input does not.
    for (std::size_t dim = 0; dim < start.size(); ++dim) {
      std::int64_t& side = call.output.shape[dim];
      end.push_back(std::min(start[dim] + (side * steps[dim]), shape[dim]));
      side = std::max<std::int64_t>(1, divide_up(end[dim] - start[dim], steps[dim]));
    }
    if (is_whole(call.op.inputs[0])) always_copies = true;
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec& input = op.inputs[0];
    Shape shape = input.shape;
    bool is_inside = start.size() == shape.size() && end.size() == shape.size();
    if (steps.empty()) steps.assign(start.size(), 1);
    check_steps();
    for (std::size_t dim = 0; is_inside && dim < shape.size(); ++dim) {
      if (start[dim] < 0) start[dim] += shape[dim];
      if (end[dim] < 0) end[dim] += shape[dim];
      is_inside = 0 <= start[dim] && start[dim] < end[dim] && end[dim] <= shape[dim];
      shape[dim] = divide_up(end[dim] - start[dim], steps[dim]);
    }
    if (!is_inside) {
      throw InputError(fmt::format("the slice from start {} to end {} is no part of the shape {}",
                                   start, end, input.shape));
    }
    TensorSpec output = op.like_first(shape);
    if (needs_rows(input) && is_block_float(input.type)) output.type = DataType::bfloat16;
    return {output};
  }

  void check(const DeviceOp& op) const override {
    require(!is_strided() || !is_block_float(op.inputs[0].type),
            "a slice of block floats cannot have steps above 1");
  }

  std::vector<Op> parts(const DeviceOp& op) const override {
    Chain chain(op);
    if (needs_rows(chain.tensor)) {
      if (chain.tensor.is_sharded()) chain.to_memory({true});
      chain.to_rows();
      chain.add("slice", copy(), {{}, MemoryConfig{op.output().memory.is_l1}});
      chain.to_tiles({op.output().type});
    } else if (!is_whole(chain.tensor)) {
      return {};
    }
    chain.to_memory(op.output().memory);
    return chain.calls;
  }

  void lower(KernelSet& kernels) const override {
    if (is_whole(kernels.inputs[0])) return launch_nothing(kernels);
    if (!is_strided()) return Pieces{0, start}.lower(kernels);
    if (kernels.inputs[0].is_tiled) kernels.refuse("for steps within tiles");
    kernels.unmeasured_part = "slices with steps";
    write_strided_rows(kernels);
  }

 private:
  void check_steps() const {
    const auto is_valid = [](std::int64_t step) { return step >= 1 && step <= INT32_MAX; };
    require(steps.size() == start.size() && std::ranges::all_of(steps, is_valid),
            "steps: needs a step of at least 1 for each start");
  }

  bool is_strided() const { return std::ranges::count(steps, 1) < std::ssize(steps); }

  bool is_whole(const TensorSpec& input) const {
    return always_copies != true && !is_strided() && end == input.shape &&
           std::ranges::count(start, 0) == std::ssize(start);
  }

  bool needs_rows(const TensorSpec& input) const {
    const std::size_t rank = start.size();
    return input.is_tiled && !is_whole(input) &&
           (is_strided() || rank == 1 || start[rank - 1] % kTileSide != 0 ||
            start[rank - 2] % kTileSide != 0);
  }

  // The reader counts its way to its first row. It reads whole rows, and picks their elements byte
  // by byte.
  void write_strided_rows(KernelSet& kernels) const {
    const PlacedTensor& input = kernels.inputs[0];
    const PlacedTensor& output = kernels.output();
    const Shape from_rows(input.shape.begin(), input.shape.end() - 1);
    const Shape to_rows(output.shape.begin(), output.shape.end() - 1);
    const std::int64_t picked_bytes =
        input.side(0) == output.side(0) ? 0 : output.side(0) * output.element_bytes();
    Pipeline pipeline{{}, {}, {}, input.side(0) * input.element_bytes()};
    require_room(kernels.op, pipeline.in_bytes);
    pipeline.read = [&](DataKernel& reader, const Share& share, std::int64_t row) {
      if (row == share.first) reader.spend(as_real(row) * kernels.cost("scan.step") / 2);
      Shape at = coordinates_of(to_rows, row);
      for (std::size_t dim = 0; dim < at.size(); ++dim)
        at[dim] = start[dim] + (at[dim] * steps[dim]);
      reader.move_row(true, input, index_of(from_rows, at), 0, input.side(0));
      reader->read_barrier();
      reader.spend(as_real(picked_bytes) * kernels.cost("copy.step"));
    };
    pipeline.write = [&](DataKernel& writer, const Share& /*share*/, std::int64_t row) {
      writer.move_row(false, output, row, 0, output.side(0));
      writer.release_writes();
    };
    kernels.add_pipeline(
        kernels::split_evenly(output.height(), kernels.op.grid, CoreOrder::by_columns), pipeline);
  }
};

void Chain::slice(const Shape& start, const Shape& end, std::optional<MemoryConfig> memory) {
  Slice step;
  step.start = start;
  step.end = end;
  step.always_copies = true;
  add("slice", step.copy(), {{}, std::move(memory)});
}

template std::shared_ptr<const Attributes> defaults_of<Slice>();

}  // namespace npe::detail::ops
