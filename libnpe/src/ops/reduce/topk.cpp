// The k largest elements of each row, and their places. The vector engine sorts two tiles at a time
// with a bitonic network, so its time is counted in the stages of that network.

#include <bit>

#include "ops/definition.hpp"
#include "ops/layout/chain.hpp"
#include "ops/layout/moves.hpp"
#include "ops/reduce/fold.hpp"

namespace npe::detail::ops {
namespace {

constexpr std::int64_t kNarrowestTopkRow = 2 * kTileSide;

class TopkKernels {
 public:
  explicit TopkKernels(KernelSet& kernels)
      : kernels_(kernels),
        input_(kernels.inputs[0]),
        index_bytes_(kernels.outputs[1].page_bytes()),
        kept_(kernels.output().page_columns()) {}

  void lower() {
    require_room(kernels_.op, kept_ * (input_.page_bytes() + index_bytes_));
    const Core team = team_for_a_row();
    area(team) > 1 ? split_rows(team) : sort_whole_rows();
  }

 private:
  // The most cores that form a rectangle, with a column and two rows to spare, and share the width.
  Core team_for_a_row() const {
    constexpr std::int64_t kWidest = 32768;
    constexpr std::int64_t kMostFewRows = 2;
    const std::int64_t width = input_.width();
    const std::int64_t narrowest = input_.page_rows() <= kMostFewRows ? 1024 : 8192;
    if (width < narrowest || width > kWidest || kept_ > 2 ||
        !std::has_single_bit(static_cast<std::uint64_t>(width)))
      return {1, 1};
    const auto side = [](int most) {
      return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::max(1, most))));
    };
    Core team{side(kernels_.op.grid.column - 1), side(kernels_.op.grid.row - 2)};
    // More cores shorten each part, but leave more to merge.
    while (area(team) * area(team) > 6 * input_.page_columns())
      (team.row > 1 ? team.row : team.column) /= 2;
    return kernels_.op.grid.row > 1 ? team : Core{1, 1};
  }

  // Each pair is two tiles of values and two of indices.
  Pass network_pass(std::string_view name, std::int64_t pairs, std::int64_t stages) {
    constexpr std::int64_t kTiles = 4;
    return {.name = name,
            .tiles = kTiles * pairs,
            .from = input_.type,
            .to = input_.type,
            .block = kTiles,
            .vector_cycles = as_real(stages) * kernels_.cost("topk.stage") / kTiles};
  }
  Pass moving_pass(std::string_view name, std::int64_t tiles) const {
    return {name, Math::copy, 2 * tiles, input_.type, input_.type};
  }
  // Sorting runs of 2^n elements takes n (n + 1) / 2 stages.
  static std::int64_t sorting_stages(std::int64_t phases) { return phases * (phases + 1) / 2; }

  // The reader makes each tile of indices itself, unless it is given them.
  void read(DataKernel& reader, std::int64_t page) {
    reader.read(input_, page);
    reader->read_barrier();
    if (kernels_.inputs.size() == 1) return reader.spend(fill_cycles(kernels_, index_bytes_));
    reader.read(kernels_.inputs[1], page);
    reader->read_barrier();
  }

  void write(DataKernel& writer, const Share& share, std::int64_t row) const {
    for (const PlacedTensor& output : kernels_.outputs) {
      for (std::int64_t i = 0; i < kept_; ++i)
        page_writer(output)(writer, share, (row * kept_) + i);
    }
  }

  // Each new tile is sorted with each tile of the best so far.
  void sort_whole_rows() {
    const std::int64_t pair_bytes = input_.page_bytes() + index_bytes_;
    kernels_.buffer_bytes += (4 + kept_) * pair_bytes;
    const Fold fold{
        .steps = input_.page_columns(),
        .read = [&](DataKernel& reader, const Share& /*share*/, std::int64_t row,
                    std::int64_t step) { read(reader, (row * input_.page_columns()) + step); },
        .write = [&](DataKernel& writer, const Share& share, std::int64_t row,
                     std::int64_t /*step*/) { write(writer, share, row); },
        .step_passes = {moving_pass("transpose", 1),
                        network_pass("sort", kept_, sorting_stages(6))},
        .closing_passes = {moving_pass("transpose", kept_)},
        .in_bytes = pair_bytes,
        .out_bytes = kept_ * pair_bytes};
    fold.lower(kernels_,
               kernels::split_evenly(input_.page_rows(), kernels_.op.grid, CoreOrder::by_rows));
  }

  // Each round keeps the better half of each pair of runs, and sorts that again.
  void merge(ComputeKernel& compute, std::int64_t tiles) {
    for (; tiles > kept_; tiles /= 2) {
      compute.run(network_pass("merge", tiles / 2, 1));
      compute.run(network_pass("rebuild", divide_up(tiles, 4), run_phases()));
    }
    compute.run(moving_pass("transpose", kept_));
  }
  std::int64_t run_phases() const { return kept_ == 1 ? 5 : 6; }

  // Each core of the team finds the best of its part of a row, and one more core merges those.
  void split_rows(Core team) {
    const std::int64_t rows = input_.page_rows();
    const std::int64_t part = input_.page_columns() / area(team);
    const std::int64_t pair_bytes = input_.page_bytes() + index_bytes_;
    const Core last{0, team.row};
    kernels_.add_circular_buffer("in", 2, 2 * pair_bytes);
    kernels_.add_circular_buffer("out", 1, kept_ * pair_bytes);
    kernels_.buffer_bytes += std::max(part, 2 * area(team) * kept_) * pair_bytes;
    for (std::int64_t i = 0; i < area(team); ++i) {
      DataKernel reader = kernels_.reader(core_in(team, i), true);
      ComputeKernel compute = kernels_.compute(core_in(team, i));
      DataKernel writer = kernels_.writer(core_in(team, i), true);
      kernels_.loop(rows).run(rows, [&](std::int64_t row) {
        sort_part(reader, compute, (row * input_.page_columns()) + (i * part), part);
        writer->wait("room").wait_front("out");
        for (std::int64_t tile = 0; tile < 2 * kept_; ++tile) {
          const std::int64_t bytes = tile < kept_ ? input_.page_bytes() : index_bytes_;
          writer->write(last, bytes, writer.direct_call(bytes)).write_barrier();
        }
        writer.pop("out");
        writer->signal("sent", last, writer.direct_call(0));
      });
    }
    merge_parts(team, last);
  }

  void sort_part(DataKernel& reader, ComputeKernel& compute, std::int64_t first,
                 std::int64_t tiles) {
    for (std::int64_t page = first; page < first + tiles; page += 2) {
      reader->reserve("in");
      read(reader, page);
      read(reader, page + 1);
      reader.push("in");
      compute->wait_front("in");
      compute.run(network_pass("sort", 1, sorting_stages(run_phases())));
      compute->pop("in");
    }
    merge(compute, tiles);
    compute->reserve("out").push("out");
  }

  void merge_parts(Core team, Core core) {
    DataKernel reader = kernels_.reader(core, true);
    ComputeKernel compute = kernels_.compute(core);
    DataKernel writer = kernels_.writer(core, true);
    kernels_.loop(input_.page_rows()).run(input_.page_rows(), [&](std::int64_t row) {
      TransferOptions options = reader.direct_call(program::kSignalBytes);
      options.signal = "room";
      reader->reserve("in", 2);
      reader->multicast({}, {team.column - 1, team.row - 1}, program::kSignalBytes, options);
      reader->write_barrier().wait("sent", area(team));
      reader.push("in", 2);
      compute->wait_front("in", 2);
      compute.run(moving_pass("gather", area(team) * kept_));
      compute->pop("in", 2);
      merge(compute, area(team) * kept_);
      compute->reserve("out").push("out");
      writer->wait_front("out");
      write(writer, {}, row);
      writer.pop("out");
    });
    writer->write_barrier();
  }

  KernelSet& kernels_;
  const PlacedTensor& input_;
  std::int64_t index_bytes_;
  std::int64_t kept_;  // Tiles of each row.
};

}  // namespace

struct Topk : Definition<Topk> {
  std::int64_t k = kTileSide;
  std::int64_t dim = -1;
  bool largest = true;
  bool sorted = true;
  NPE_FIELDS(k, dim, largest, sorted)

  static Signature describe() {
    return {.functions = {"topk"},
            .op_codes = {{"topk", "topk"}},
            .inputs = {{"input_tensor"}, {"indices_tensor", Parameter::optional}},
            .positional = {"k", "dim", "largest", "sorted"},
            .report_keys = "k dim largest sorted stable",
            .family = "reduce"};
  }

  // The device op sees whole tiles. Their padding has been filled by an op of its own.
  void from_report(ReportedCall& call) override {
    std::vector<kernels::Input>& inputs = call.op.inputs;
    call.keep_inputs(inputs.size() % 2 == 0 && inputs[1].shape == inputs[0].shape ? 2 : 1);
    for (TensorSpec& input : inputs) input.shape = padded_shape(input);
    call.output.shape = padded_shape(call.output);
    k = call.output.side(0);
    call.op.outputs.resize(2);
    call.op.outputs[0].memory = call.output.memory;
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    TensorSpec values = op.inputs[0];
    std::int64_t& side = values.shape[op.dimension(dim)];
    require(values.is_tiled, "topk needs tiles");
    require(k >= 1 && k <= side, "k: must be 1 to the size of the dimension");
    require(op.inputs.back().shape == values.shape && op.inputs.back().is_tiled,
            "indices_tensor: must be tiles of the input's shape");
    const bool is_wide = side > UINT16_MAX + 1 || values.type == DataType::float32 ||
                         op.inputs.back().element_bytes() == 4;
    index_type_ = is_wide ? DataType::uint32 : DataType::uint16;
    side = k;
    values.memory = asked_output(op).memory.value_or(MemoryConfig{values.memory.is_l1});
    return {values, {values.shape, index_type_, true, values.memory}};
  }

  void choose(DeviceOp& op) override {
    if (op.outputs[1].type < DataType::int32) op.outputs[1].type = index_type_;
  }

  void check(const DeviceOp& op) const override {
    const DataType type = op.inputs[0].type;
    require(type <= DataType::float32 && type != DataType::bfloat4_b,
            "topk takes bfloat16, bfloat8_b or float32");
    require(!op.output().is_sharded(), "topk cannot give a sharded output");
  }

  std::vector<Op> parts(const DeviceOp& op) const override {
    Chain chain(op);
    const std::size_t added = chain.tensor.shape.size() == 1 ? 1 : 0;
    chain.tensor.shape.insert(chain.tensor.shape.begin(), added, 1);
    const std::size_t axis = op.dimension(dim) + added;
    const std::size_t last = chain.tensor.shape.size() - 1;
    chain.transpose(axis, last);
    Shape shape = chain.tensor.shape;
    require(!takes_blackhole_route(op, chain.tensor.width()),
            "topk has no model of the three ops that ttnn runs on Blackhole for this width and k");
    Shape widened = shape;
    widened.back() = std::max(widened.back(), kNarrowestTopkRow);
    chain.pad_to(widened);
    chain.fill_padding();
    chain.tensor.shape = widened = padded_shape(chain.tensor);
    const bool is_sliced = k % kTileSide != 0 && (axis != last || shape.size() != 4);
    if (chain.calls.empty() && !is_sliced) return {};

    Topk step;
    step.k = round_up(k, kTileSide);
    Op& sorting = chain.add("topk", step.copy(), {{}, op.output().memory});
    if (op.inputs.size() > 1) sorting.inputs.push_back({{widened, op.inputs[1].type}});
    shape.back() = k;
    const TensorSpec found = chain.tensor;
    const auto for_each_output = [&](const Shape& own, const auto& add) {
      for (const TensorSpec& output : op.outputs) {
        chain.tensor = {own, output.type, true, found.memory};
        add();
      }
    };
    if (is_sliced) for_each_output(found.shape, [&] { chain.slice(Shape(shape.size()), shape); });
    for_each_output(shape, [&] { chain.transpose(axis, last); });
    return chain.calls;
  }

  void lower(KernelSet& kernels) const override {
    kernels.unmeasured_part = "topk";
    TopkKernels(kernels).lower();
  }

 private:
  bool takes_blackhole_route(const DeviceOp& op, std::int64_t width) const {
    const bool is_shared =
        std::has_single_bit(static_cast<std::uint64_t>(width)) && width >= 8192 && width <= 32768;
    return op.device.arch == "blackhole" && op.target.data().release >= kernels::kNewestRelease &&
           op.inputs.size() == 1 && op.inputs[0].type == DataType::bfloat16 && largest &&
           width <= (1 << 19) && (k > 2 * kTileSide || (width >= 4096 && !is_shared));
  }

  DataType index_type_ = DataType::uint16;
};

template std::shared_ptr<const Attributes> defaults_of<Topk>();

}  // namespace npe::detail::ops
