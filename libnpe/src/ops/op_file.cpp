#include "ops/op_file.hpp"

#include <fmt/format.h>

#include <numeric>

#include "ops/functions.hpp"
#include "ops/matmul_config.hpp"

namespace npe::detail::ops {
namespace {

constexpr std::int64_t kLongestSide = std::int64_t{1} << 31U;
constexpr double kMostElements = 1e12;
constexpr std::size_t kMostDimensions = 8;
constexpr int kWidestGrid = 128;

// Gives the checks that know no JSON the place that they are about.
template <class Check>
void check_at(const JsonNode& node, const Check& check) {
  try {
    check();
  } catch (const InputError& error) {
    node.fail(error.what());
  }
}

template <class Enum>
Enum read_choice(const JsonNode& node, const std::vector<std::string_view>& names) {
  return static_cast<Enum>(node.choice(names));
}

bool flag_at(const JsonNode& node, std::string_view key, bool otherwise) {
  const auto given = node.find(key);
  return given ? given->flag() : otherwise;
}

Shape read_sizes(const JsonNode& node, std::int64_t lowest, std::int64_t highest = kLongestSide) {
  Shape sizes;
  for (const JsonNode& item : node.items()) sizes.push_back(item.integer(lowest, highest));
  return sizes;
}

Block read_pair(const JsonNode& node, std::int64_t highest = kLongestSide) {
  const Shape pair = read_sizes(node, 1, highest);
  if (pair.size() != 2) node.fail("expected a list of two numbers");
  return {pair[0], pair[1]};
}

Core grid_at(const JsonNode& node, std::string_view key, Core otherwise) {
  const auto given = node.find(key);
  if (!given) return otherwise;
  const auto [columns, rows] = read_pair(*given, kWidestGrid);
  return {static_cast<int>(columns), static_cast<int>(rows)};
}

Shape read_shape(const JsonNode& node) {
  Shape shape = read_sizes(node, 1);
  if (shape.empty() || shape.size() > kMostDimensions)
    node.fail(fmt::format("a shape has 1 to {} dimensions", kMostDimensions));
  double elements = 1;
  for (const std::int64_t side : shape) elements *= static_cast<double>(side);
  if (elements > kMostElements) node.fail("a tensor has at most 10^12 elements");
  return shape;
}

void read_memory(const JsonNode& node, Core grid, Tensor& tensor) {
  node.allow_only({"buffer", "layout", "grid", "shard_shape", "orientation"});
  Memory& memory = tensor.memory = {};
  if (const auto layout = node.find("layout"))
    memory.sharding = read_choice<Sharding>(*layout, sharding_names());
  const auto buffer = node.find("buffer");
  memory.is_l1 = buffer ? buffer->choice({"dram", "l1"}) == 1 : tensor.is_sharded();
  const auto shard = node.find("shard_shape");
  if (!tensor.is_sharded()) {
    if (shard) shard->fail("an interleaved tensor has no shards; give a 'layout'");
    return;
  }
  memory.grid = grid_at(node, "grid", grid);
  if (const auto orientation = node.find("orientation"))
    memory.by_columns = orientation->choice({"row_major", "col_major"}) == 1;
  tensor.shard_evenly();
  if (!shard) return;
  const Block size = read_pair(*shard);
  memory.shard_height = size.height;
  memory.shard_width = size.width;
}

// An activation is a unary function, or a binary one with a scalar.
const Function& read_function(const JsonNode& node, bool is_activation = false) {
  std::vector<std::string_view> names;
  for (const Function& function : ttnn_functions()) {
    if (!is_activation || function.family == Family::unary || function.family == Family::binary)
      names.push_back(function.name);
  }
  return *std::ranges::find(ttnn_functions(), names[node.choice(names)], &Function::name);
}

std::size_t read_dim(const JsonNode& node, const Tensor& tensor) {
  const std::int64_t rank = std::ssize(tensor.shape);
  return (node.integer(-rank, rank - 1) + rank) % rank;
}

std::vector<std::size_t> read_order(const JsonNode& node, const Op& op) {
  std::vector<std::size_t> dims;
  for (const JsonNode& item : node.items()) dims.push_back(read_dim(item, op.inputs[0]));
  std::vector<std::size_t> order(op.inputs[0].shape.size());
  std::iota(order.begin(), order.end(), 0);
  if (op.function == "permute") {
    if (!std::ranges::is_permutation(dims, order)) node.fail("must name each dimension once");
    return dims;
  }
  if (dims.size() != 2) node.fail("a transpose swaps two dimensions");
  std::swap(order[dims[0]], order[dims[1]]);
  return order;
}

Cluster read_cluster(const JsonNode& root, const device::Device& device) {
  const auto number = [&](std::string_view key, int otherwise, int highest) {
    const auto given = root.find(key);
    return given ? given->small_integer(1, highest) : otherwise;
  };
  const auto topology = root.find("topology");
  const Cluster cluster{number("devices", device.chip_count(), 64), number("links", 1, 8),
                        number("workers", 1, 16),
                        topology && topology->choice({"linear", "ring"}) == 1};
  if (cluster.devices < 2) root.fail("a collective needs 'devices' of at least 2");
  return cluster;
}

std::vector<std::string_view> keys_for(Family family) {
  std::vector<std::string_view> keys{
      "format",        "version",    "op",          "device",      "inputs",        "output",
      "compute_grid",  "fidelity",   "activations", "approximate", "fp32_dest_acc", "packer_l1_acc",
      "older_kernels", "extrapolate"};
  if (family == Family::matmul) keys.insert(keys.end(), {"config", "core_grid"});
  if (family == Family::permute) keys.emplace_back("dims");
  if (family == Family::slice) keys.insert(keys.end(), {"start", "end"});
  if (family == Family::concat || family >= Family::softmax) keys.emplace_back("dim");
  if (family >= Family::all_gather)
    keys.insert(keys.end(), {"devices", "links", "workers", "topology"});
  return keys;
}

// Returns the end of a slice.
Shape read_arguments(const JsonNode& root, Op& op) {
  const auto dim = op.family == Family::concat ? root.at("dim") : root.find("dim");
  op.dim = dim ? read_dim(*dim, op.inputs[0]) : op.inputs[0].shape.size() - 1;
  if (op.family == Family::permute) op.order = read_order(root.at("dims"), op);
  if (op.family >= Family::all_gather) op.cluster = read_cluster(root, op.device);
  const int chips = op.device.chip_count();
  if (chips > 1 && (op.cluster.devices > chips || op.cluster.links > op.device.mesh.links)) {
    op.beyond_device =
        fmt::format("{} chips with {} links between them", op.cluster.devices, op.cluster.links);
  }
  for (const JsonNode& item : root.items_at("older_kernels")) {
    op.older_kernels.insert(
        read_choice<OlderKernel>(item, {"barrier-per-write", "barrier-per-page", "filled-broadcast",
                                        "untilize-by-rows", "slow-untilize"}));
  }
  op.extrapolates = flag_at(root, "extrapolate", true);
  if (op.family != Family::slice) return {};
  op.start = read_sizes(root.at("start"), 0);
  return read_sizes(root.at("end"), 0);
}

void read_output(const JsonNode& root, const Shape& slice_end, Core shard_grid, Op& op) {
  Tensor& output = op.output = op.inputs[0];
  check_at(root, [&] { output.shape = output_shape_of(op, slice_end); });
  if (op.family == Family::tilize || op.family == Family::untilize)
    output.is_tiled = op.family == Family::tilize;
  if (!output.is_tiled && is_block_float(output.type)) output.type = DataType::bfloat16;
  if (op.family == Family::matmul || op.family == Family::to_interleaved) output.memory = {};
  if (output.is_sharded() && output.shape != op.inputs[0].shape) output.shard_evenly();
  const auto node = root.find("output");
  if (!node) return;
  node->allow_only({"memory", "dtype", "shape"});
  if (const auto type = node->find("dtype"))
    output.type = read_choice<DataType>(*type, data_type_names());
  if (const auto shape = node->find("shape")) {
    const bool may_pad = op.function.ends_with("padding");
    if (!may_pad && read_shape(*shape) != output.shape)
      shape->fail(fmt::format("{} gives another shape; leave this out", op.function));
    output.shape = read_shape(*shape);
  }
  if (const auto memory = node->find("memory")) read_memory(*memory, shard_grid, output);
}

// ttnn raises a matmul's fidelity only where the caller has left everything to it.
Fidelity usual_fidelity(const JsonNode& root, const Op& op) {
  if (op.family != Family::matmul) return Fidelity::hifi4;
  const DataType a = op.inputs[0].type;
  const DataType b = op.inputs[1].type;
  if (a == DataType::float32 && b == DataType::float32) return Fidelity::hifi4;
  const bool is_chosen = root.find("config") || root.find("core_grid");
  if (op.function == "minimal_matmul") return Fidelity::hifi2;
  return is_chosen || (is_block_float(a) && is_block_float(b)) ? Fidelity::lofi : Fidelity::hifi2;
}

void read_compute(const JsonNode& root, const Function& function, Op& op) {
  const auto fidelity = root.find("fidelity");
  op.fidelity =
      fidelity ? read_choice<Fidelity>(*fidelity, fidelity_names()) : usual_fidelity(root, op);
  const bool is_wide = op.output.element_bytes() == 4;
  op.fp32_dest_acc = flag_at(root, "fp32_dest_acc", is_wide);
  op.packer_l1_acc = flag_at(root, "packer_l1_acc", !is_wide);
  op.approximates = flag_at(root, "approximate", false);
  const auto add = [&](const Function& one, VectorWork work) {
    op.vector_work.push_back(work);
    op.has_unmeasured_function |= !one.is_measured;
  };
  if (function.vector_work) add(function, *function.vector_work);
  for (const JsonNode& item : root.items_at("activations")) {
    const Function& next = read_function(item, true);
    add(next, next.vector_work.value_or(VectorWork::simple));
  }
}

MatmulConfig read_config(const JsonNode& node, const Op& op) {
  node.allow_only({"kind", "grid", "in0_block_w", "per_core_m", "per_core_n", "out_subblock",
                   "out_block", "mcast_in0", "transpose_mcast", "fuse_batch"});
  MatmulConfig config;
  config.kind = read_choice<MatmulKind>(node.at("kind"), matmul_kind_names());
  config.grid = grid_at(node, "grid", op.grid);
  config.in0_block_w = node.at("in0_block_w").integer(1, kLongestSide);
  config.mcast_in0 = flag_at(node, "mcast_in0", false);
  config.transpose_mcast = flag_at(node, "transpose_mcast", false);
  config.fuse_batch = flag_at(node, "fuse_batch", true);
  constexpr std::int64_t kMostTiles = 1 << 20;
  if (config.kind != MatmulKind::minimal) {
    config.per_core = {node.at("per_core_m").integer(1, kMostTiles),
                       node.at("per_core_n").integer(1, kMostTiles)};
  }
  const auto block =
      config.kind == MatmulKind::minimal ? node.at("out_block") : node.find("out_block");
  config.out_block = block ? read_pair(*block, kMostTiles) : config.per_core;
  const auto subblock = node.find("out_subblock");
  config.out_subblock = subblock ? read_pair(*subblock, kMostTiles)
                                 : largest_subblock(config.out_block, op, op.output.is_sharded());
  check_at(node, [&] { complete_matmul_config(op, config); });
  const MatmulSize size(op, config.fuse_batch);
  const Sharding sharding = op.output.memory.sharding;
  if (config.kind == MatmulKind::two_d &&
      ((sharding == Sharding::height && size.n > config.per_core.width) ||
       (sharding == Sharding::width && size.m > config.per_core.height)))
    node.fail("a 2d config leaves its output in blocks, so that must be sharded by 'block'");
  return config;
}

void read_matmul(const JsonNode& root, Op& op) {
  for (const Tensor& input : op.inputs) {
    if (!input.is_tiled) root.at("inputs").fail("a matmul's inputs must be in the tile layout");
    if (input.type >= DataType::int32) root.at("inputs").fail("a matmul's inputs must be floats");
  }
  const auto config = root.find("config");
  const auto core_grid =
      root.find("core_grid") ? std::optional(grid_at(root, "core_grid", {})) : std::nullopt;
  op.config = config ? read_config(*config, op) : ttnn_matmul_config(op, core_grid);
  shard_output_as_computed(op);
}

// A card's harvesting is its own, so a grid that only a whole chip has is taken as proof of one.
void fit_grid(const JsonNode& root, Core needed, Op& op) {
  const auto fits = [&] {
    return needed.column <= std::ssize(op.device.worker_columns()) &&
           needed.row <= std::ssize(op.device.worker_rows());
  };
  if (fits()) return;
  op.beyond_device = fmt::format("{} x {} cores", needed.column, needed.row);
  op.device.harvested_rows = op.device.harvested_columns = {};
  if (fits()) return;
  root.fail(fmt::format("the op needs {} x {} cores, and even an unharvested {} has {} x {}",
                        needed.column, needed.row, op.device.name,
                        op.device.worker_columns().size(), op.device.worker_rows().size()));
}

Json memory_document(const Memory& memory) {
  Json document{{"buffer", memory.is_l1 ? "l1" : "dram"},
                {"layout", sharding_names()[static_cast<std::size_t>(memory.sharding)]}};
  if (memory.sharding == Sharding::interleaved) return document;
  document["grid"] = {memory.grid.column, memory.grid.row};
  document["shard_shape"] = {memory.shard_height, memory.shard_width};
  document["orientation"] = memory.by_columns ? "col_major" : "row_major";
  return document;
}

}  // namespace

const std::vector<std::string_view>& data_type_names() {
  static const std::vector<std::string_view> kNames{"bfloat16", "bfloat8_b", "bfloat4_b", "float32",
                                                    "int32",    "uint32",    "uint16",    "uint8"};
  return kNames;
}
const std::vector<std::string_view>& sharding_names() {
  static const std::vector<std::string_view> kNames{"interleaved", "height", "width", "block"};
  return kNames;
}
const std::vector<std::string_view>& fidelity_names() {
  static const std::vector<std::string_view> kNames{"LoFi", "HiFi2", "HiFi3", "HiFi4"};
  return kNames;
}
const std::vector<std::string_view>& matmul_kind_names() {
  static const std::vector<std::string_view> kNames{"2d", "1d", "reuse", "dram_sharded", "minimal"};
  return kNames;
}

Core usual_compute_grid(const device::Device& device) {
  Core grid{static_cast<int>(device.worker_columns().size()),
            static_cast<int>(device.worker_rows().size())};
  int& longer = grid.column > grid.row ? grid.column : grid.row;
  longer = std::max(1, longer - 1);
  return grid;
}

Tensor read_tensor(const JsonNode& node, Core grid) {
  node.allow_only({"shape", "dtype", "layout", "memory"});
  Tensor tensor{.shape = read_shape(node.at("shape")), .memory = {}};
  if (const auto type = node.find("dtype"))
    tensor.type = read_choice<DataType>(*type, data_type_names());
  if (const auto layout = node.find("layout"))
    tensor.is_tiled = layout->choice({"tile", "row_major"}) == 0;
  if (const auto memory = node.find("memory")) read_memory(*memory, grid, tensor);
  check_at(node, [&] { tensor.check(); });
  return tensor;
}

Op read_op(const JsonNode& root, device::Device device) {
  root.expect_format("npe-op", 1);
  const Function& function = read_function(root.at("op"));
  root.allow_only(keys_for(function.family));
  Op op;
  op.function = function.name;
  op.family = function.family;
  op.device = std::move(device);
  op.grid = grid_at(root, "compute_grid", usual_compute_grid(op.device));
  Core shard_grid = grid_at(root, "core_grid", op.grid);
  if (const auto config = root.find("config")) shard_grid = grid_at(*config, "grid", shard_grid);

  for (const JsonNode& input : root.at("inputs").items())
    op.inputs.push_back(read_tensor(input, shard_grid));
  if (op.inputs.size() < function.least_inputs || op.inputs.size() > function.most_inputs) {
    const bool lacks = op.inputs.size() < function.least_inputs;
    root.at("inputs").fail(
        fmt::format("{} takes at {} {}, not {}", op.function, lacks ? "least" : "most",
                    lacks ? function.least_inputs : function.most_inputs, op.inputs.size()));
  }
  read_output(root, read_arguments(root, op), shard_grid, op);
  read_compute(root, function, op);
  if (op.family == Family::matmul) read_matmul(root, op);
  check_at(root.find("output").value_or(root), [&] { op.output.check(); });

  Core needed = op.grid;
  const auto include = [&](Core grid) {
    needed = {std::max(needed.column, grid.column), std::max(needed.row, grid.row)};
  };
  include(op.config.grid);
  for (const Tensor& input : op.inputs) include(input.memory.is_l1 ? input.memory.grid : Core{});
  if (op.output.memory.is_l1) include(op.output.memory.grid);
  fit_grid(root, needed, op);
  if (!root.find("compute_grid")) op.grid = needed;
  return op;
}

Json config_document(const MatmulConfig& config) {
  return {{"kind", matmul_kind_names()[static_cast<std::size_t>(config.kind)]},
          {"grid", {config.grid.column, config.grid.row}},
          {"in0_block_w", config.in0_block_w},
          {"per_core_m", config.per_core.height},
          {"per_core_n", config.per_core.width},
          {"out_block", {config.out_block.height, config.out_block.width}},
          {"out_subblock", {config.out_subblock.height, config.out_subblock.width}},
          {"mcast_in0", config.mcast_in0},
          {"transpose_mcast", config.transpose_mcast},
          {"fuse_batch", config.fuse_batch}};
}

Json resolved_document(Json document, const Op& op) {
  const auto write = [](const Tensor& tensor, Json& entry) {
    entry["shape"] = tensor.shape;
    entry["dtype"] = data_type_names()[static_cast<std::size_t>(tensor.type)];
    entry["memory"] = memory_document(tensor.memory);
  };
  for (std::size_t i = 0; i < op.inputs.size(); ++i) {
    write(op.inputs[i], document["inputs"][i]);
    document["inputs"][i]["layout"] = op.inputs[i].is_tiled ? "tile" : "row_major";
  }
  write(op.output, document["output"]);
  document["op"] = op.function;
  document["compute_grid"] = {op.grid.column, op.grid.row};
  document["fidelity"] = fidelity_names()[static_cast<std::size_t>(op.fidelity)];
  document["fp32_dest_acc"] = op.fp32_dest_acc;
  document["packer_l1_acc"] = op.packer_l1_acc;
  if (op.family == Family::matmul) document["config"] = config_document(op.config);
  return document;
}

}  // namespace npe::detail::ops
