// ttnn's `sum`, `mean`, `max` and `min`, as the device ops that they launch. These reduce only the
// last two dimensions, so a batch dimension is transposed there and back, unless it is summed.

#include "ops/layout/chain.hpp"
#include "ops/reduce/reduce.hpp"

namespace npe::detail::ops {
namespace {

// That of the output, but on the input's cores: the output may be too small to need them all.
MemoryConfig memory_between_steps(const DeviceOp& op) {
  const MemoryConfig& own = op.inputs[0].memory;
  const MemoryConfig asked = asked_output(op).memory.value_or(own);
  if (asked.is_l1 == own.is_l1 && asked.sharding == own.sharding) return with_open_shards(own);
  return {asked.is_l1, asked.sharding};
}

class ReductionPlan {
 public:
  ReductionPlan(const DeviceOp& op, std::vector<std::size_t> dims, bool scales)
      : chain(op),
        op_(op),
        dims_(std::move(dims)),
        rank_(op.inputs[0].shape.size()),
        type_(op.inputs[0].type),
        memory_(memory_between_steps(op)) {
    if (op.function == "max") math_ = ReduceMath::max;
    if (op.function == "min") math_ = ReduceMath::min;
    keeps_float32_ = math_ == ReduceMath::sum && type_ == DataType::bfloat16 && dims_.size() > 1 &&
                     dims_.size() < rank_;
    chain.fill_padding();
    if (op.function == "sum" && !scales && type_ <= DataType::bfloat8_b) add_batches();
    if (dims_ == std::vector{rank_ - 1, rank_ - 2}) {
      reduce_both_sides();
    } else {
      for (const std::size_t dim : dims_) reduce_along(dim);
    }
  }

  Chain chain;

 private:
  // The type of what a step hands on.
  DataType type_after(bool is_last) const {
    return keeps_float32_ && !is_last ? DataType::float32 : type_;
  }

  void add_batches() {
    const auto first =
        std::ranges::find_if(dims_, [&](std::size_t dim) { return dim + 2 < rank_; });
    if (first == dims_.end()) return;
    Shape shape = chain.tensor.shape;
    chain.to_padded_tiles({{}, memory_});
    for (auto dim = first; dim != dims_.end(); ++dim) {
      FastReduceNc step;
      step.dims = {static_cast<std::int64_t>(*dim)};
      const bool is_last = first == dims_.begin() && dim + 1 == dims_.end();
      chain.add_computing("fast_reduce_nc", step.copy(), {type_after(is_last), memory_});
      shape[*dim] = 1;
    }
    if (shape != chain.tensor.shape) chain.slice(Shape(rank_), shape);
    dims_.erase(first, dims_.end());
  }

  Reduce step_over(ReduceDim dim) const {
    const DataType type = chain.tensor.type;
    Reduce step;
    step.dim = dim;
    step.math_op = math_;
    if (math_ == ReduceMath::min && type != DataType::int32) {
      step.negate = is_block_float(type) || !is_newest();
      step.on_vector_engine = !step.negate;
    }
    if (type == DataType::float32 && is_newest()) step.on_vector_engine = true;
    return step;
  }

  void reduce_both_sides() {
    chain.to_padded_tiles();
    const bool is_one_op = chain.tensor.pages() == 1 &&
                           !step_over(ReduceDim::hw).on_vector_engine && type_ != DataType::int32;
    if (is_one_op) return add(step_over(ReduceDim::hw), type_);
    Reduce step = step_over(ReduceDim::w);
    const bool widens = op_.function == "sum" && type_ == DataType::bfloat16;
    add(step, widens ? DataType::float32 : type_);
    step.dim = ReduceDim::h;
    add(step, type_);
  }

  void reduce_along(std::size_t dim) {
    const DataType type = type_after(dim == dims_.back());
    const bool is_batch = dim + 2 < rank_;
    if (is_batch) chain.transpose(dim, rank_ - 2, memory_);
    const bool takes_rows = math_ == ReduceMath::sum && !chain.tensor.is_sharded() &&
                            memory_.sharding == Sharding::interleaved && type_ <= DataType::float32;
    if (!takes_rows) chain.to_padded_tiles();
    dim + 1 == rank_ ? add(step_over(ReduceDim::w), type) : reduce_height(type);
    if (is_batch) chain.transpose(dim, rank_ - 2, memory_);
  }

  // Where few columns of tiles would leave cores idle, those reduce slices of the height first.
  void reduce_height(DataType type) {
    constexpr std::int64_t kFewestRowsToSlice = 20;
    constexpr std::int64_t kFewestRowMajorRowsToSlice = 16;
    const TensorSpec input = chain.tensor;
    const TensorSpec tiles{input.shape};
    const std::int64_t rows = tiles.batch_height() / kTileSide;
    const std::int64_t slices = std::min(rows, area(op_.grid) / (tiles.pages() / rows));
    Reduce step = step_over(ReduceDim::h);
    if (rows < (input.is_tiled ? kFewestRowsToSlice : kFewestRowMajorRowsToSlice) || slices < 2 ||
        !is_newest() || type_ > DataType::float32 ||
        (math_ != ReduceMath::sum && is_block_float(type_)) || input.is_sharded() ||
        memory_.sharding != Sharding::interleaved)
      return add(step, type);
    step.num_h_slices = slices;
    const bool stays_narrow = math_ != ReduceMath::sum && input.type == DataType::bfloat16;
    add(step, stays_narrow ? input.type : DataType::float32);
    step.num_h_slices = 1;
    step.tiled_output = input.is_tiled;
    step.on_vector_engine |= input.is_tiled && !is_block_float(type_);
    add(step, type);
  }

  void add(const Reduce& step, DataType type) {
    chain.add_computing("reduce", step.copy(), {type, memory_});
  }

  bool is_newest() const { return op_.target.data().release >= kernels::kNewestRelease; }

  const DeviceOp& op_;
  std::vector<std::size_t> dims_;  // Those that are left, from the last to the first.
  std::size_t rank_;
  DataType type_;
  MemoryConfig memory_;
  ReduceMath math_ = ReduceMath::sum;
  bool keeps_float32_ = false;
};

}  // namespace

struct Reduction : Definition<Reduction> {
  Shape dim;  ///< All, if there is none.
  bool keepdim = false;
  std::optional<bool> scales;  ///< It is given a `scalar` other than 1.
  NPE_FIELDS(dim, keepdim, scales)

  static Signature describe() {
    return {.functions = {"sum", "mean", "max", "min"},
            .op_codes = {},
            .positional = {"dim", "keepdim"},
            .family = "reduce"};
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override { return {planned(op).tensor}; }

  void choose(DeviceOp& op) override { choose_accumulation(op); }

  void check(const DeviceOp& op) const override {
    require_same_type(op);
    require(op.function != "mean" || op.inputs[0].type != DataType::int32,
            "mean cannot take int32");
  }

  std::vector<Op> parts(const DeviceOp& op) const override {
    std::vector<Op> calls = planned(op).calls;
    calls.back().outputs[0].memory = op.output().memory;
    return calls;
  }

  void lower(KernelSet& kernels) const override { kernels.refuse("as one device op"); }

 private:
  Chain planned(const DeviceOp& op) const {
    Shape all = dim;
    for (std::int64_t one = 0; dim.empty() && one < std::ssize(op.inputs[0].shape); ++one)
      all.push_back(one);
    const std::vector<std::size_t> dims = descending_dims(op, all);
    Chain chain = ReductionPlan(op, dims, scales == true).chain;
    if (keepdim) return chain;
    Shape shape = chain.tensor.shape;
    for (const std::size_t one : dims) shape.erase(shape.begin() + static_cast<std::int64_t>(one));
    chain.reshape(shape.empty() ? Shape{1} : shape);
    return chain;
  }
};

template std::shared_ptr<const Attributes> defaults_of<Reduction>();

}  // namespace npe::detail::ops
