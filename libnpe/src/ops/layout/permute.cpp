// Transposes and permutations that keep the last dimension, or swap it with the one before.

#include <numeric>

#include "ops/definition.hpp"

namespace npe::detail::ops {
namespace {

constexpr std::int64_t kFaceSide = 16;

// Where the element at `index` of an array of `shape` lies, once its dimensions are in `order`.
std::int64_t permuted_index(const Shape& shape, const Shape& order, std::int64_t index) {
  Shape at(shape.size());
  for (std::size_t dim = shape.size(); dim-- > 0; index /= shape[dim]) at[dim] = index % shape[dim];
  std::int64_t found = 0;
  for (const std::int64_t dim : order) found = (found * shape[dim]) + at[dim];
  return found;
}

void permute_whole_pages(KernelSet& kernels, const Shape& order, bool transposes_tiles) {
  const Launch& op = kernels.op;
  const PlacedTensor& input = kernels.inputs[0];
  const PlacedTensor& output = kernels.output();
  Pipeline pipeline{{}, {}, {}, input.page_bytes(), output.page_bytes()};
  if (transposes_tiles) pipeline.passes = {{"transpose", Math::copy, 1, input.type, output.type}};
  if (transposes_tiles && input.is_in_shards_of_l1() && output.is_in_shards_of_l1())
    return kernels.add_pipeline(kernels::split_by_shards(input), pipeline);

  Shape inverse(order.size());
  for (std::int64_t dim = 0; dim < std::ssize(order); ++dim) inverse[order[dim]] = dim;
  const Shape pages = output.page_shape();
  // Cores that stride over the same few banks start in step, and only slowly drift apart.
  const std::int64_t stride = permuted_index(pages, inverse, 1);
  kernels.loops.settles = std::gcd(stride, std::ssize(op.device.dram_channels)) == 1;
  pipeline.read = [&](DataKernel& reader, const Share& /*share*/, std::int64_t page) {
    reader.read(input, permuted_index(pages, inverse, page));
    reader->read_barrier();
  };
  pipeline.write = [&](DataKernel& kernel, const Share& /*share*/, std::int64_t page) {
    kernel.write(output, page);
    kernel.release_writes();
  };
  kernels.add_pipeline(kernels::split_evenly(output.pages(), op.grid, CoreOrder::by_columns),
                       pipeline);
}

// Fills the rows that pad the output's batches. A permute writes each line, a transpose each face.
void pad_lines(KernelSet& kernels, DataKernel& kernel, std::int64_t first, std::int64_t end) {
  const PlacedTensor& output = kernels.output();
  const std::int64_t columns = output.page_columns();
  const std::int64_t line_bytes = kFaceSide * output.element_bytes();
  for (std::int64_t i = first; i < end; ++i) {
    const std::int64_t last_row = (((i / columns) + 1) * output.batch_height() / kTileSide) - 1;
    for (std::int64_t line = output.side(1) % kTileSide; line < kTileSide;) {
      const std::int64_t lines =
          kernels.op.function == "permute" ? 1 : kFaceSide - (line % kFaceSide);
      for (const std::int64_t half : {0, 1}) {
        kernel.move(false, output, (last_row * columns) + (i % columns),
                    (line + (half * kTileSide)) * line_bytes, lines * line_bytes);
      }
      line += lines;
    }
  }
}

// Each row of a tile goes to another one, as two lines that are half a tile wide.
void permute_lines(KernelSet& kernels, const Shape& all) {
  const PlacedTensor& input = kernels.inputs[0];
  const PlacedTensor& output = kernels.output();
  const Shape rows(input.shape.begin(), input.shape.end() - 1);
  const Shape order(all.begin(), all.end() - 1);
  const std::int64_t columns = input.page_columns();
  const std::int64_t line_bytes = kFaceSide * input.element_bytes();
  const std::int64_t padded_tiles =
      output.side(1) % kTileSide == 0 ? 0 : output.batches() * columns;
  const auto padded_before = [&](std::int64_t page) {
    return std::llround(static_cast<double>(page) * static_cast<double>(padded_tiles) /
                        static_cast<double>(input.pages()));
  };

  Pipeline pipeline{{}, {}, {}, input.page_bytes()};
  pipeline.read = [&](DataKernel& reader, const Share& /*share*/, std::int64_t page) {
    reader.read(input, page);
    reader->read_barrier();
  };
  pipeline.write = [&](DataKernel& kernel, const Share& /*share*/, std::int64_t page) {
    const std::int64_t batch = page / columns * kTileSide / input.batch_height();
    const std::int64_t top = page / columns * kTileSide % input.batch_height();
    kernel.spend(kernels.cost("permute.tile"));
    for (std::int64_t face = 0; face < 4; ++face) {
      const std::int64_t first = top + (face / 2 * kFaceSide);
      for (std::int64_t row = first; row < std::min(first + kFaceSide, input.side(1)); ++row) {
        const std::int64_t to = permuted_index(rows, order, (batch * input.side(1)) + row);
        const std::int64_t line =
            (to / output.side(1) * output.batch_height()) + (to % output.side(1));
        kernel.move(false, output, (line / kTileSide * columns) + (page % columns),
                    ((line % kTileSide) + (face % 2 * kTileSide)) * line_bytes, line_bytes);
      }
    }
    // The real kernel pads at its end. Spread over the rounds, a sample has its share of that.
    pad_lines(kernels, kernel, padded_before(page), padded_before(page + 1));
    kernel->write_barrier();
  };
  kernels.add_pipeline(kernels::split_evenly(input.pages(), kernels.op.grid, CoreOrder::by_columns),
                       pipeline);
}

}  // namespace

struct Permute : Definition<Permute> {
  Shape dims;
  Shape order;  ///< The input's dimension behind each of the output's.
  NPE_FIELDS(dims)

  static Signature describe() {
    return {.functions = {"transpose", "permute"},
            .op_codes = {{"transpose", "transpose"}, {"permute", "permute"}},
            .positional = {"dims", "pad_value"},
            .report_keys = "dim dims"};
  }

  void from_report(ReportedCall& call) override {
    Shape all{0, 1, 2, 3};
    if (call.op.function == "permute") {
      dims = call.attributes["dims"].integers();
      require(dims.size() <= all.size(), kHiddenDimensions);
      const std::int64_t added = 4 - std::ssize(dims);
      for (std::int64_t i = added; i < 4; ++i) all[i] = dims[i - added] + added;
      require(std::ranges::is_permutation(all, Shape{0, 1, 2, 3}), "its dims are no permutation");
      dims = all;
    } else {
      const auto first = static_cast<std::int64_t>(
          position_among(call.attributes["dim"].name(), {"cn", "hc", "wh"}));
      dims = {first, first + 1};
      if (first != 1) return;
      std::swap(all[1], all[2]);
    }
    // A padded side shows its true length once it has become a batch.
    for (const std::size_t after : {0, 1})
      call.op.inputs[0].shape[all[after]] = call.output.shape[after];
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    Shape shape = op.inputs[0].shape;
    Shape named;
    for (const std::int64_t dim : dims)
      named.push_back(static_cast<std::int64_t>(op.dimension(dim)));
    order.resize(shape.size());
    std::iota(order.begin(), order.end(), 0);
    if (op.function == "permute") {
      require(std::ranges::is_permutation(named, order), "dims: must name each dimension once");
      order = named;
    } else {
      require(named.size() == 2, "dims: a transpose swaps two dimensions");
      std::swap(order[named[0]], order[named[1]]);
    }
    for (std::size_t i = 0; i < shape.size(); ++i) shape[i] = op.inputs[0].shape[order[i]];
    return {op.like_first(shape)};
  }

  void check(const DeviceOp& op) const override {
    const TensorSpec& input = op.inputs[0];
    const bool only_clones = op.function == "transpose" && input.shape == op.output().shape &&
                             input.shape[op.dimension(dims[0])] == 1;
    require(!only_clones || input.memory.sharding == op.output().memory.sharding,
            "a transpose of two dimensions of size 1 cannot change how a tensor is sharded");
  }

  void lower(KernelSet& kernels) const override {
    const TensorSpec& input = kernels.inputs[0];
    const std::int64_t last = std::ssize(order) - 1;
    const std::int64_t before = last > 0 ? last - 1 : 0;
    if (!input.is_tiled) {
      if (order[last] != last)
        kernels.refuse("for moving the last dimension of a row-major tensor");
      if (input.page_columns() > 1 || kernels.output().page_columns() > 1)
        kernels.refuse("for rows that are cut into shards");
      return permute_whole_pages(kernels, order, false);
    }
    if (std::min(order[last], order[before]) == before)
      return permute_whole_pages(kernels, order, order[last] != last);
    if (order[last] != last)
      kernels.refuse("for swapping the last dimension with a batch dimension");
    if (is_block_float(input.type)) kernels.refuse("for taking block floats' tiles apart");
    permute_lines(kernels, order);
  }
};

template std::shared_ptr<const Attributes> defaults_of<Permute>();

}  // namespace npe::detail::ops
