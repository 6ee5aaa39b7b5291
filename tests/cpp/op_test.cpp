#include <set>

#include "catch.hpp"
#include "npe/pipeline.hpp"
#include "ops/definition.hpp"
#include "ops/op_file.hpp"
#include "program/sampling.hpp"

namespace npe::detail::ops {
namespace {

// A small call of each op, at sizes that fill no tile. Each reads all its inputs from DRAM once.
struct Example {
  std::string function;
  std::string keys;
};

const std::vector<Example>& examples() {
  const std::string plain = R"({"shape": [3, 40, 70]})";
  const std::string rows = R"({"shape": [3, 32, 96], "layout": "row_major"})";
  const std::string sharded =
      R"({"shape": [3, 40, 70], "memory": {"layout": "height", "core_ranges": [[1, 1, 2, 1], [4, 3, 4, 3]]}})";
  const auto pixels = [](int count) {
    return fmt::format(
        R"({{"shape": [1, 1, {}, 32], "layout": "row_major", "memory": {{"layout": "height", "grid": [1, 1]}}}})",
        count);
  };
  const std::string image = R"({"shape": [1, 8, 8, 32], "layout": "row_major"})";
  const std::string image_in_l1 =
      R"({"shape": [1, 8, 8, 32], "layout": "row_major", "memory": {"buffer": "l1"}})";
  const std::string head = R"({"shape": [1, 1, 32, 64]})";
  const std::string head_in_l1 = R"({"shape": [1, 1, 32, 64], "memory": {"buffer": "l1"}})";
  const std::string chunk = R"({"shape": [1, 1, 128, 64]})";
  const std::string joined = R"({"shape": [1, 1, 32, 192]})";
  const std::string weights = R"(, {"shape": [1, 1, 288, 32]})";
  const std::string window =
      R"(, "window": {"input_hw": [8, 8], "kernel_size": [3, 3], "padding": [1, 1, 1, 1]})";
  const std::string sliding =
      R"(, "batch_size": 1, "kernel_size": [3, 3], "stride": [1, 1], "padding": [1, 1])";
  const auto inputs = [](const std::string& list) { return R"("inputs": [)" + list + "]"; };
  static const std::vector<Example> kExamples{
      {"matmul", inputs(R"({"shape": [20, 70]}, {"shape": [70, 90]})")},
      {"gelu", inputs(plain)},
      {"add", inputs(plain + "," + plain)},
      {"typecast", inputs(plain) + R"(, "output": {"dtype": "float32"})"},
      {"clone", inputs(plain)},
      {"transpose", inputs(plain) + R"(, "dims": [1, 2])"},
      {"slice",
       inputs(plain) + R"(, "start": [0, 0, 0], "end": [3, 40, 70], "always_copies": true)"},
      {"split", inputs(plain) + R"(, "split_size": 1, "output": {"memory": {"buffer": "l1"}})"},
      {"reshape", inputs(rows) + R"(, "shape": [3, 96, 32])"},
      {"pad", inputs(rows) + R"(, "padding": [[0, 1], [0, 32]])"},
      {"fill_implicit_tile_padding",
       inputs(R"({"shape": [3, 40, 70], "dtype": "bfloat8_b", "memory": {"buffer": "l1"}})")},
      {"repeat", inputs(rows) + R"(, "repeat_dims": [2])"},
      {"mean", inputs(R"({"shape": [3, 32, 96]})") + R"(, "dim": -1, "keepdim": true)"},
      {"reduce", inputs(plain) + R"(, "dim": "h")"},
      {"fast_reduce_nc", inputs(plain) + R"(, "dims": [0])"},
      {"cumsum", inputs(R"({"shape": [3, 1, 40, 70]})")},
      {"argmax", inputs(rows) + R"(, "dim": -1)"},
      {"topk", inputs(R"({"shape": [32, 96]})") + R"(, "output": {"memory": {"buffer": "l1"}})"},
      {"concat", inputs(plain + "," + plain) + R"(, "dim": 0)"},
      {"tilize", inputs(rows)},
      {"untilize", inputs(plain)},
      {"embedding",
       inputs(
           R"({"shape": [1, 8], "dtype": "uint32", "layout": "row_major"}, {"shape": [8, 70], "layout": "row_major"})") +
           R"(, "compute_grid": [1, 1])"},
      {"interleaved_to_sharded", inputs(plain) + R"(, "output": {"memory": {"layout": "block"}})"},
      {"sharded_to_interleaved", inputs(sharded)},
      {"reshard", inputs(sharded) + R"(, "output": {"memory": {"layout": "width"}})"},
      {"halo", inputs(pixels(64)) + window},
      {"prim_conv2d", inputs(pixels(100) + weights) + window},
      {"conv2d",
       inputs(pixels(64) + weights) + sliding +
           R"(, "input_height": 8, "input_width": 8, "in_channels": 32, "out_channels": 32)"},
      {"prim_pool2d", inputs(pixels(100)) + window},
      {"max_pool2d",
       inputs(pixels(64)) + sliding + R"(, "input_h": 8, "input_w": 8, "channels": 32)"},
      {"padded_slice",
       inputs(image) +
           R"(, "padded_slice_start": [0, 0, 0, 0], "padded_slice_end": [1, 8, 8, 32], "output": {"memory": {"layout": "height"}})"},
      {"slice_write",
       inputs(pixels(64) + "," + image_in_l1) + R"(, "start": [0, 0, 0, 0], "end": [1, 8, 8, 32])"},
      {"fold", inputs(image) + R"(, "stride_h": 2, "stride_w": 2)"},
      {"upsample", inputs(image) + R"(, "scale_factor": [2, 2])"},
      {"grid_sample",
       inputs(image_in_l1 +
              R"(, {"shape": [1, 3, 3, 2], "layout": "row_major", "memory": {"buffer": "l1"}})")},
      {"group_norm", inputs(pixels(64)) + R"(, "num_groups": 2)"},
      {"where", inputs(plain + "," + plain + "," + plain)},
      {"scaled_dot_product_attention",
       inputs(chunk + "," + chunk + "," + chunk) +
           R"(, "program_config": {"q_chunk_size": 128, "k_chunk_size": 128})"},
      {"scaled_dot_product_attention_decode",
       inputs(head + "," + head + "," + head) + R"(, "cur_pos": [31], "compute_grid": [1, 1])"},
      {"nlp_create_qkv_heads", inputs(joined) + R"(, "num_heads": 1)"},
      {"nlp_concat_heads", inputs(head)},
      {"nlp_create_qkv_heads_decode",
       inputs(R"({"shape": [1, 1, 2, 192], "memory": {"buffer": "l1"}})") + R"(, "num_heads": 1)"},
      {"nlp_concat_heads_decode",
       inputs(R"({"shape": [1, 2, 32, 64], "memory": {"layout": "height", "grid": [2, 1]}})") +
           R"(, "num_heads": 2)"},
      {"rotary_embedding", inputs(head_in_l1 + "," + head + "," + head)},
      {"fill_cache", inputs(head_in_l1 + "," + head) + R"(, "batch_idx": 0)"},
      {"rms_norm", inputs(plain)},
      {"softmax", inputs(plain)},
      {"all_gather", inputs(R"({"shape": [60, 60]})") + R"(, "device": "N300", "workers": 1)"}};
  return kExamples;
}

npe::Op op_of(const Example& example) {
  return npe::Op(fmt::format(R"({{"format": "npe-op", "version": 1, "op": "{}", {}}})",
                             example.function, example.keys));
}

std::int64_t dram_bytes_of(const TensorSpec& spec) {
  return spec.memory.is_l1 ? 0 : spec.pages() * spec.page_bytes();
}

TEST_CASE("each op of the list has an example") {
  std::set<const Signature*> covered;
  for (const Example& example : examples())
    covered.insert(&call_of(example.function).attributes->signature());
  CHECK(covered.size() == all_ops().size());
}

TEST_CASE("each op round-trips, conserves its bytes, and lowers all its candidates") {
  std::size_t with_candidates = 0;
  for (const Example& example : examples()) {
    INFO(example.function);
    const npe::Op op = op_of(example);
    const OpResult result = statistics(simulate(npe::lower(op)));
    CHECK(npe::Op(op_document(op.data().call, op.target()).dump()) == op);
    CHECK(npe::Op(op.json()).json() == op.json());
    CHECK(estimate(npe::Op(op.json())).cycles == result.predicted_cycles);

    std::pair<std::int64_t, std::int64_t> moved;
    for (const DramChannelResult& channel : result.dram_channels)
      moved = {moved.first + channel.read_bytes, moved.second + channel.written_bytes};
    std::pair<std::int64_t, std::int64_t> held;
    for (const TensorSpec& output : op.outputs()) held.second += dram_bytes_of(output);
    for (const auto& [name, input] : op.inputs()) held.first += dram_bytes_of(input);
    // Both chips have an output. The first reads its input for the one that it sends on, and the
    // second reads its own twice: to keep it, and to send it back.
    if (example.function == "all_gather") held = {3 * held.first, 2 * held.second};
    CHECK(moved == held);

    if (!op.data().attributes->signature().keeps_types && op.inputs()[0].second.is_tiled)
      CHECK(estimate(op, {{.dtype = "bfloat8_b"}}).cycles <= result.predicted_cycles);
    const std::vector<Candidate> candidates = op.data().attributes->candidates(op.data(), {});
    with_candidates += candidates.empty() ? 0 : 1;
    for (std::size_t i = 0; i < candidates.size(); i += 1 + (candidates.size() / 8)) {
      const Estimate tried = estimate(op, {candidates[i].change});
      // A layout may have no model, but a matmul's listed config must be one that ttnn takes.
      CHECK((tried.refusal ? example.function != "matmul" : tried.cycles > 0));
    }
  }
  // An op that works in place, or only in its own shards, has none.
  CHECK(2 * with_candidates > examples().size());
}

// Its first output updates its input, and its second is a copy.
struct Fork : Definition<Fork> {
  static Signature describe() { return {.functions = {"fork"}, .op_codes = {}}; }
  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    return {op.inputs[0], op.inputs[0]};
  }
  void lower(KernelSet& kernels) const override {
    DataKernel writer = kernels.writer({0, 0}, false);
    for (const PlacedTensor& output : kernels.outputs) writer.write(output, 0);
    writer->write_barrier();
  }
};

TEST_CASE("an op may have several outputs, and update an input in place") {
  const kernels::Input input{{.shape = {32, 32}, .memory = {.is_l1 = true}}};
  const Op call{"fork", defaults_of<Fork>(), {input}, {{.input = 0}, {.dtype = DataType::float32}}};
  const npe::Op op(
      std::make_shared<const DeviceOp>(call, npe::Target(npe::Device("N150")), "test"));
  const OpResult result = statistics(simulate(npe::lower(op)));
  // A tile of 2,048 bytes, which the first output shares, and one of 4,096.
  CHECK(result.l1_bytes == 2048 + 4096);
  CHECK(result.transfer_bytes == 2048 + 4096);
  CHECK(op_document(call, op.target())["outputs"].dump() == R"([{"input":0},{"dtype":"float32"}])");
}

TEST_CASE("shards fill one core range after another") {
  const TensorSpec spec{
      .shape = {160, 32},
      .memory = {true, Sharding::height, {{{1, 1}, {2, 2}}, {{5, 0}, {5, 0}}}, 32, 32, true}};
  const std::vector<Core> expected{{1, 1}, {1, 2}, {2, 1}, {2, 2}, {5, 0}};
  for (std::int64_t row = 0; row < 5; ++row) CHECK(spec.shard_core(row, 0) == expected[row]);
}

TEST_CASE("ttnn's printed values are read in each of their spellings") {
  const Printed attributes = Printed::parse(
      R"({'grid': '13-10'; 'act': 'Basic<float; int>(base=(op_type=UnaryOpType::GELU;param={1}))'; )"
      R"('none': 'std::nullopt', 'start': 'Shape([0; -32])'; 'memory': 'MemoryConfig()"
      R"(memory_layout=TensorMemoryLayout::WIDTH_SHARDED;shard_spec=ShardSpec{grid=[{"start":{"x":0;"y":1};)"
      R"("end":{"x":7;"y":3}; {"start":{"x":0;"y":4};"end":{"x":1;"y":4}]; shape=[32; 128]; )"
      R"(orientation=ShardOrientation::COL_MAJOR})'})");
  CHECK(attributes["grid"].core() == Core{13, 10});
  CHECK(attributes.find("op_type").name() == "gelu");
  CHECK(attributes["start"].integers() == Shape{0, -32});
  CHECK_FALSE(attributes["none"]);
  CHECK_FALSE(attributes["absent"]["deeper"]);
  CHECK(attributes["memory"].sharded_memory() ==
        MemoryConfig{false, Sharding::width, {{{0, 1}, {7, 3}}, {{0, 4}, {1, 4}}}, 32, 128, true});
  CHECK(Printed::parse("{[0-0 - 7-7]}").cores() == std::vector<Core>{{0, 0}, {7, 7}});
  CHECK_THROWS_AS(Printed::parse(std::string(100'000, '(')), InputError);
}

TEST_CASE("three nested loops are timed from samples, whichever of them is long") {
  // A round of the outer loop computes for 7 cycles, one of the middle 5, and one of the inner 3.
  for (const auto& rounds : {Shape{900, 4, 5}, Shape{6, 900, 5}, Shape{6, 4, 900}}) {
    const auto write = [&](program::LoopNest& nest) {
      program::Assembler assembler(device::make_system(npe::Device("N150").data()), false);
      Kernel kernel = assembler.kernel({0, 0}, "NCRISC");
      const std::function<void(std::size_t)> run = [&](std::size_t depth) {
        nest.loop(rounds[depth], depth).run(rounds[depth], [&](std::int64_t /*round*/) {
          kernel.zone("round", [&] { kernel.compute(7 - (2 * static_cast<Cycle>(depth))); });
          if (depth < 2) run(depth + 1);
        });
      };
      run(0);
      return assembler.finish();
    };
    Warnings warnings;
    double cycles = 0;
    for (const auto& [weight, sample] : program::sample(write, {200, 100}, warnings)) {
      for (const program::Step& step : sample.processors[0].steps)
        cycles += weight * as_real(step.compute_cycles);
    }
    CHECK(warnings.has("extrapolated"));
    CHECK(std::llround(cycles) == rounds[0] * (7 + (rounds[1] * (5 + (rounds[2] * 3)))));
  }
}

}  // namespace
}  // namespace npe::detail::ops
