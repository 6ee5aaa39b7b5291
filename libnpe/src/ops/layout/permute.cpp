// Transposes and permutations. ttnn has a device op of each name, and either call may run either.

#include <numeric>

#include "ops/definition.hpp"
#include "ops/layout/chain.hpp"
#include "ops/layout/permute_kernels.hpp"

namespace npe::detail::ops {
namespace {

constexpr std::int64_t kUsualRank = 4;

Shape first_dims(std::size_t rank) {
  Shape order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// The same order for a tensor that has been given leading dimensions of 1, up to four.
Shape in_four_dims(const Shape& order) {
  const std::int64_t added = std::max<std::int64_t>(0, kUsualRank - std::ssize(order));
  Shape all = first_dims(added);
  for (const std::int64_t dim : order) all.push_back(dim + added);
  return all;
}

Shape permuted_shape(const Shape& shape, const Shape& order) {
  Shape found;
  for (const std::int64_t dim : order) found.push_back(shape[dim]);
  return found;
}

/// One device op: a transpose of a dimension with the next, or else the whole permutation.
struct PermuteStep {
  Shape order;
  std::optional<std::int64_t> swapped = std::nullopt;
};

PermuteStep swap_step(std::size_t rank, std::int64_t from_last) {
  const std::int64_t dim = static_cast<std::int64_t>(rank) - from_last;
  PermuteStep step{first_dims(rank), dim};
  std::swap(step.order[dim], step.order[dim + 1]);
  return step;
}

std::vector<PermuteStep> permute_steps(const Launch& op, const TensorSpec& input,
                                       const Shape& order) {
  const Shape all = in_four_dims(order);
  const auto swap = [&](std::int64_t from_last) { return swap_step(order.size(), from_last); };
  if (!input.is_tiled && !input.is_sharded()) return {{order}};
  if (all == Shape{1, 0, 2, 3}) return {swap(4)};
  if (all == Shape{0, 2, 1, 3}) return {swap(3)};
  if (all == Shape{0, 1, 3, 2}) {
    const TensorSpec tiles{input.shape};
    const std::int64_t batch_bytes = tiles.batch_height() * tiles.width() * input.element_bytes();
    if (input.is_tiled || as_real(batch_bytes) < op.device.constants.l1_op_bytes) return {swap(2)};
  }
  if (input.is_sharded() && all == Shape{0, 2, 3, 1}) return {swap(3), swap(2)};
  if (input.is_sharded() && all == Shape{0, 3, 1, 2}) return {swap(2), swap(3)};
  if (input.is_sharded() && all == Shape{0, 3, 2, 1}) return {swap(2), swap(3), swap(2)};
  return {{order}};
}

// The shards grow and shrink with the tensor's sides, if that leaves them whole pages.
bool scale_shards(const TensorSpec& input, TensorSpec& output) {
  const auto scaled = [&](std::int64_t side, std::int64_t from, std::int64_t to) {
    const std::int64_t common = std::gcd(from, to);
    const bool is_whole = side % (from / common) == 0 && to / common <= INT32_MAX;
    return is_whole ? side / (from / common) * (to / common) : 0;
  };
  output.memory.shard_height = scaled(input.memory.shard_height, input.height(), output.height());
  output.memory.shard_width = scaled(input.memory.shard_width, input.width(), output.width());
  return output.has_valid_shards();
}

// What one device op makes of its input, if the caller names no memory.
TensorSpec usual_permuted(const Launch& op, const TensorSpec& input, const PermuteStep& step) {
  TensorSpec output = input;
  output.shape = permuted_shape(input.shape, step.order);
  if (!input.is_sharded()) return output;
  MemoryConfig& memory = output.memory;
  if (step.swapped && suits_sharded_transpose(input)) {
    const std::int64_t from_last = std::ssize(input.shape) - step.swapped.value_or(0);
    if (from_last == 2 && input.batches() == 1 && input.shard_columns() == 1) {
      memory.sharding = Sharding::width;
      std::swap(memory.shard_height, memory.shard_width);
    } else if (!scale_shards(input, output)) {
      memory = {true};
    }
    return output;
  }
  if (scale_shards(input, output)) return output;
  // New shards are whole tiles, also for rows, on any of the cores.
  TensorSpec tiles{{output.height(), output.width()}};
  tiles.memory = {memory.is_l1, memory.sharding, {}, 0, 0, memory.by_columns};
  if (memory.is_l1) {
    tiles.complete(op.grid);
    tensor::drop_idle_cores(tiles);
  }
  memory = tiles.memory;
  return output;
}

// Rows that are cut into shards are first interleaved, unless they would fill whole tiles.
bool leaves_shards_first(const TensorSpec& input) {
  return !input.is_tiled && input.memory.sharding > Sharding::height && has_padding({input.shape});
}

}  // namespace

struct Permute : Definition<Permute> {
  Shape dims;
  std::optional<bool> always_copies;  ///< Also if no element seems to move.
  Shape order;                        ///< The input's dimension behind each of the output's.
  NPE_FIELDS(dims, always_copies)

  static Signature describe() {
    return {.functions = {"transpose", "permute"},
            .op_codes = {{"transpose", "transpose"}, {"permute", "permute"}},
            .positional = {"dims", "pad_value"},
            .report_keys = "dim dims output_mem_config_is_explicit"};
  }

  void from_report(ReportedCall& call) override {
    Shape& shape = call.op.inputs[0].shape;
    if (call.op.function == "permute") {
      dims = call.attributes["dims"].integers();
      require(std::ssize(dims) <= 2 * kUsualRank &&
                  std::ranges::is_permutation(dims, first_dims(dims.size())),
              "its dims are no permutation");
      order = dims = in_four_dims(dims);
      recover_hidden_dims(call);
    } else {
      const auto first = static_cast<std::int64_t>(
          position_among(call.attributes["dim"].name(), {"cn", "hc", "wh"}));
      dims = {first, first + 1};
      order = swap_step(kUsualRank, kUsualRank - first).order;
    }
    require(shape.size() == order.size() && call.output.shape.size() == order.size(),
            kHiddenDimensions);
    // A padded side shows its true length once it has become a batch.
    for (std::size_t after = 0; after + 2 < order.size(); ++after)
      shape[order[after]] = call.output.shape[after];
    if (moves_nothing(call.op.function, call.op.inputs[0])) always_copies = true;
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    Shape named;
    for (const std::int64_t dim : dims)
      named.push_back(static_cast<std::int64_t>(op.dimension(dim)));
    order = first_dims(op.inputs[0].shape.size());
    if (op.function == "permute") {
      require(std::ranges::is_permutation(named, order), "dims: must name each dimension once");
      order = named;
    } else {
      require(named.size() == 2, "dims: a transpose swaps two dimensions");
      std::swap(order[named[0]], order[named[1]]);
    }
    TensorSpec tensor = op.inputs[0];
    if (moves_nothing(op.function, tensor)) return {tensor};
    if (leaves_shards_first(tensor)) tensor.memory = {true};
    for (const PermuteStep& step : permute_steps(op, tensor, order))
      tensor = usual_permuted(op, tensor, step);
    return {tensor};
  }

  void check(const DeviceOp& op) const override {
    const TensorSpec& input = op.inputs[0];
    const bool only_clones = op.function == "transpose" && moves_nothing(op.function, input);
    require(!only_clones || input.memory.sharding == op.output().memory.sharding,
            "a transpose of two dimensions of size 1 cannot change how a tensor is sharded");
  }

  std::vector<Op> parts(const DeviceOp& op) const override {
    Chain chain(op);
    if (moves_nothing(op.function, chain.tensor)) {
      chain.to_memory(op.output().memory);
      return chain.calls;
    }
    if (leaves_shards_first(chain.tensor)) chain.to_memory({true});
    const std::vector<PermuteStep> steps = permute_steps(op, chain.tensor, order);
    const Shape all = in_four_dims(order);
    const bool converts = chain.tensor.type == DataType::bfloat8_b && steps.size() == 1 &&
                          all.size() == kUsualRank && std::min(all[2], all[3]) < 2 &&
                          (steps[0].swapped || !chain.tensor.is_sharded());
    if (converts) chain.typecast(DataType::bfloat16);
    const auto function_of = [](const PermuteStep& step) {
      return step.swapped ? "transpose" : "permute";
    };
    if (chain.calls.empty() && steps.size() == 1 && op.function == function_of(steps[0])) return {};
    for (const PermuteStep& step : steps) {
      Permute own;
      own.always_copies = always_copies;
      const std::int64_t first = step.swapped.value_or(0);
      own.dims = step.swapped ? Shape{first, first + 1} : step.order;
      chain.add(function_of(step), own.copy(),
                {{}, &step == &steps.back() ? std::optional(op.output().memory) : std::nullopt});
    }
    if (converts) chain.typecast(op.output().type);
    return chain.calls;
  }

  void lower(KernelSet& kernels) const override {
    if (moves_nothing(kernels.op.function, kernels.inputs[0])) return launch_nothing(kernels);
    write_permutation(kernels, order);
  }

  /// Only dimensions of size 1 change places, and none that makes up a page.
  bool moves_nothing(std::string_view function, const TensorSpec& input) const {
    const std::int64_t rank = std::ssize(order);
    std::int64_t in_page = function == "permute" ? 1 : 0;
    if (input.is_tiled) in_page = 2;
    for (std::int64_t dim = 0; dim < rank; ++dim) {
      if (order[dim] != dim && (input.shape[dim] > 1 || dim >= rank - in_page)) return false;
    }
    return always_copies != true;
  }

 private:
  // A report lists four dimensions, but each of the input's others may be among the output's four.
  void recover_hidden_dims(ReportedCall& call) const {
    Shape& shape = call.op.inputs[0].shape;
    const std::int64_t hidden = std::ssize(order) - std::ssize(shape);
    if (hidden <= 0 || call.output.shape.size() != shape.size()) return;
    shape.insert(shape.begin(), hidden, 0);
    for (std::int64_t after = hidden; after < std::ssize(order); ++after) {
      if (order[after] < hidden) shape[order[after]] = call.output.shape[after - hidden];
    }
    require(std::ranges::count(shape, 0) == 0, kHiddenDimensions);
    call.output.shape = permuted_shape(shape, order);
  }
};

void Chain::transpose(std::size_t first, std::size_t second, std::optional<MemoryConfig> memory) {
  Permute step;
  step.dims = {static_cast<std::int64_t>(first), static_cast<std::int64_t>(second)};
  step.order = first_dims(tensor.shape.size());
  std::swap(step.order[first], step.order[second]);
  if (!step.moves_nothing("transpose", tensor))
    add("transpose", step.copy(), {{}, std::move(memory)});
}

template std::shared_ptr<const Attributes> defaults_of<Permute>();

}  // namespace npe::detail::ops
