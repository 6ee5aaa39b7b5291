// Gives each core all the sticks under its windows, with their padding (halo_gather.cpp). Each core
// writes its own sticks to whoever needs them, itself included, and its two data-movement kernels
// take turns. A tiled input is untilized first, 32 sticks at a time.

#include "ops/conv/stick_kernels.hpp"
#include "ops/conv/stick_shards.hpp"
#include "ops/definition.hpp"
#include "ops/layout/chain.hpp"

namespace npe::detail::ops {
namespace {

struct StickCopy {
  std::int64_t first = 0;  // Within its own shard.
  std::int64_t count = 0;
  std::int64_t to = 0;  // A row of shards.
};

// What the cores of one row of shards do: BRISC first, and then NCRISC.
struct HaloWork {
  std::array<std::vector<std::int64_t>, 2> paddings;  // The sticks of each run.
  std::array<std::vector<StickCopy>, 2> copies;
  std::int64_t strips = 0;  // Of 32 sticks, which are untilized.
};

std::vector<StickCopy> cut_into_strips(const std::vector<StickCopy>& copies) {
  std::vector<StickCopy> pieces;
  for (auto [first, count, to] : copies) {
    for (const std::int64_t end = first + count; first < end; first += pieces.back().count)
      pieces.push_back({first, std::min(end, round_up(first + 1, kTileSide)) - first, to});
  }
  std::ranges::stable_sort(pieces, {},
                           [](const StickCopy& one) { return std::pair(one.first, one.to); });
  return pieces;
}

HaloWork dealt_out(const std::vector<std::int64_t>& paddings, std::vector<StickCopy> copies,
                   std::int64_t own_row, bool is_tiled) {
  HaloWork work;
  const auto middle = paddings.begin() + (std::ssize(paddings) / 2);
  work.paddings = {std::vector(paddings.begin(), middle), std::vector(middle, paddings.end())};
  std::ranges::stable_partition(copies, [&](const StickCopy& one) { return one.to == own_row; });
  if (is_tiled) copies = cut_into_strips(copies);
  for (std::size_t i = 0; i < copies.size(); ++i)
    work.copies[(is_tiled ? copies[i].first / kTileSide : i) % 2].push_back(copies[i]);
  if (is_tiled && !copies.empty()) work.strips = (copies.back().first / kTileSide) + 1;
  return work;
}

// Until early 2025, BRISC copied the core's own sticks, and NCRISC padded and sent the rest.
HaloWork dealt_by_kind(const std::vector<std::int64_t>& paddings,
                       const std::vector<StickCopy>& copies, std::int64_t own_row) {
  HaloWork work;
  work.paddings[1] = paddings;
  for (const StickCopy& copy : copies) work.copies[copy.to == own_row ? 0 : 1].push_back(copy);
  return work;
}

std::vector<HaloWork> halo_work(const SlidingWindow& window, const TensorSpec& input,
                                std::int64_t outputs, bool deals_by_kind) {
  const std::int64_t rows = stick_cores(input.memory);
  const std::int64_t height = input.memory.shard_height;
  std::vector<std::vector<std::int64_t>> paddings(rows);
  std::vector<std::vector<StickCopy>> copies(rows);
  for (std::int64_t to = 0; to < rows; ++to) {
    const StickRange needed = window.sticks_under({to * outputs, outputs});
    const std::int64_t end = needed.first + needed.count;
    bool follows_padding = false;
    std::int64_t next_source = -1;
    for (std::int64_t stick = needed.first, count = 0; stick < end; stick += count) {
      const StickRun run = window.run_at(stick);
      count = std::min(run.count, end - stick);
      if (run.source) {
        const std::int64_t first = *run.source % height;
        std::vector<StickCopy>& own = copies[*run.source / height];
        count = std::min(count, height - first);
        if (*run.source != next_source || first == 0) own.push_back({first, 0, to});
        own.back().count += count;
      } else {
        (follows_padding ? paddings[to].back() : paddings[to].emplace_back()) += count;
      }
      follows_padding = !run.source;
      next_source = run.source ? *run.source + count : -1;
    }
  }
  std::vector<HaloWork> work;
  work.reserve(rows);
  for (std::int64_t row = 0; row < rows; ++row) {
    work.push_back(deals_by_kind
                       ? dealt_by_kind(paddings[row], copies[row], row)
                       : dealt_out(paddings[row], std::move(copies[row]), row, input.is_tiled));
  }
  return work;
}

// ttnn lists a kernel's work in 16-bit numbers, and pads each core's list to the longest.
std::array<std::int64_t, 2> halo_table_bytes(const std::vector<HaloWork>& all, std::size_t side) {
  std::array<std::int64_t, 2> bytes{};
  for (const HaloWork& work : all) {
    const std::vector<StickCopy>& copies = work.copies[side];
    std::int64_t routes = 0;
    for (std::size_t i = 0; i < copies.size(); ++i)
      routes += i == 0 || copies[i].to != copies[i - 1].to ? 1 : 0;
    bytes[0] = std::max(bytes[0], 4 * (1 + std::ssize(work.paddings[side])));
    bytes[1] = std::max(bytes[1], round_up(2 + (6 * (routes + std::ssize(copies))), 4));
  }
  return bytes;
}

}  // namespace

struct Halo : Definition<Halo> {
  SlidingWindow window;
  bool is_out_tiled = true;  // The next op's output is, so each core makes whole tiles of it.
  bool pads_with_zeros = true;
  bool config_tensors_in_dram = false;
  bool deals_by_kind = false;  // The older kernel, which also pads one stick at a time.
  NPE_FIELDS(window, is_out_tiled, pads_with_zeros, config_tensors_in_dram, deals_by_kind)

  static Signature describe() {
    return {.functions = {"halo"},
            .op_codes = {{"halo", "halo"}},
            .report_keys =
                "config_ parallel_config_ output_memory_config_ pad_val pad_val_ transpose_mcast "
                "transpose_mcast_ max_out_nsticks_per_core max_out_nsticks_per_core_ is_out_tiled "
                "is_out_tiled_ in_nsticks_per_core in_nsticks_per_core_ config_tensors_in_dram "
                "config_tensors_in_dram_ reshard_num_cores_nhw_=0 batch_size input_hw window_hw "
                "stride_hw padding pad_hw output_padding ceil_pad_hw dilation_hw scale_h scale_w "
                "num_cores_nhw num_cores_c core_range_set_ is_transpose",
            .family = "conv"};
  }

  void from_report(ReportedCall& call) override {
    const Printed& config = attribute_of(call, "config");
    window = SlidingWindow::of(config);
    is_out_tiled = attribute_of(call, "is_out_tiled").flag().value_or(true);
    pads_with_zeros = attribute_of(call, "pad_val").integer().value_or(0) == 0;
    config_tensors_in_dram = attribute_of(call, "config_tensors_in_dram").flag() == true;
    deals_by_kind = static_cast<bool>(config["pad_hw"]);
    call.keep_inputs(1);
    TensorSpec& input = call.op.inputs[0];
    // Older releases print the input's shards under this name.
    take_shards(input, attribute_of(call, "output_memory_config").sharded_memory());
    take_window_cores(
        call, config,
        attribute_of(call, "parallel_config")["shard_orientation"].name() == "col_major",
        attribute_of(call, "in_nsticks_per_core").integer().value_or(0));
    check_input(input);
    call.output.memory = haloed(input, window, is_out_tiled).memory;
    require(call.output.height() == call.output.memory.shard_height * stick_cores(input.memory),
            "its output is not the halo of its sliding window");
    call.op.outputs[0].shape = call.output.shape;
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    window.check();
    check_input(op.inputs[0]);
    TensorSpec output = haloed(op.inputs[0], window, is_out_tiled);
    // Releases differ in how far they pad the channels in its shape.
    output.shape = asked_output(op).shape.value_or(output.shape);
    return {output};
  }

  void choose(DeviceOp& op) override {
    choose_untilize(op);
    const TensorSpec usual = haloed(op.inputs[0], window, is_out_tiled);
    require(op.output().memory == usual.memory && op.output().type == usual.type,
            "output: a halo's type and shards follow from its input and its window");
  }

  void change(const Change& change, const DeviceOp& before, Op& after) override {
    Attributes::change(change, before, after);
    const TensorSpec& input = before.inputs[0];
    after.outputs[0] = {};
    const auto request = changed_cores(change, before, window, input.width());
    if (!request) return;
    const bool is_narrow = !input.is_tiled && request->sharding == Sharding::height;
    after.inputs[0].memory = with_shards(request->cores(), input.height(), input.width(), kTileSide,
                                         is_narrow ? kAlignedChannels : kTileSide);
  }

  std::vector<Candidate> candidates(const DeviceOp& op, const Freedom& freedom) const override {
    return other_shardings(op, freedom);
  }

  void lower(KernelSet& kernels) const override {
    const PlacedTensor& input = kernels.inputs[0];
    const PlacedTensor& output = kernels.output();
    require_room(kernels.op, as_real(output.memory.shard_height) * as_real(stick_bytes(output)));
    require_room(kernels.op, as_real(input.l1_bytes(1)));
    require(output.memory.shard_height <= UINT16_MAX, "a core's halo has at most 65,535 sticks");
    const std::vector<HaloWork> all = halo_work(
        window, input, outputs_per_core(window, input.memory, is_out_tiled), deals_by_kind);
    const std::int64_t strip_bytes = input.is_tiled ? kTileSide * stick_bytes(output) : 0;
    kernels.buffer_bytes += 2 * stick_bytes(output);
    for (const std::size_t side : {0, 1}) {
      kernels.add_circular_buffer(kStrips[side], 2, strip_bytes);
      const std::array tables = halo_table_bytes(all, side);
      for (std::int64_t i = 0; i < input.memory.core_count(); ++i) {
        const std::int64_t row = i % std::ssize(all);
        const std::int64_t column = i / std::ssize(all);
        const Core core = input.shard_core(row, column);
        DataKernel kernel =
            kernels.data_kernel(core, side == 0 ? "BRISC" : "NCRISC",
                                side == 0 ? Noc::noc0 : Noc::noc1, kernels.cost("launch"));
        if (config_tensors_in_dram) read_tables(kernels, kernel, row, tables);
        pad(kernels, kernel, all[row].paddings[side]);
        if (deals_by_kind && input.is_tiled) kernel->wait_front(kStrips[side]);
        copy(kernels, kernel, all[row], side, column);
        if (side == 1 && input.is_tiled) untilize(kernels, core, all[row].strips);
      }
    }
  }

 private:
  static constexpr std::array kStrips{"even strips", "odd strips"};

  static std::int64_t stick_bytes(const TensorSpec& output) {
    return round_up(output.page_bytes(), 2 * kAlignedChannels);
  }

  void check_input(const TensorSpec& input) const {
    require(input.is_in_shards_of_l1() && !input.lacks_shards(),
            "a halo's input must be sharded in L1");
    input.check();
    require(window.input_sticks() <= input.memory.shard_height * stick_cores(input.memory),
            "the input has fewer sticks than the window's images");
  }

  void pad(KernelSet& kernels, DataKernel& kernel, const std::vector<std::int64_t>& runs) const {
    constexpr std::int64_t kZeroBytes = 512;
    const std::int64_t bytes = stick_bytes(kernels.output());
    // One read takes as many sticks as the core keeps zeros for. Another value is filled in first.
    const bool reads_zeros = pads_with_zeros && !deals_by_kind;
    const std::int64_t piece = reads_zeros ? std::min(bytes, kZeroBytes) : bytes;
    const std::int64_t together = reads_zeros ? kZeroBytes / piece : 1;
    if (!reads_zeros && !runs.empty()) kernel.spend(as_real(bytes) / 2 * kernels.cost("fill.word"));
    std::int64_t batches = 0;
    std::int64_t singles = 0;
    for (const std::int64_t sticks : runs) {
      batches += sticks / together;
      singles += sticks % together;
    }
    const double call = kernels.cost(deals_by_kind ? "direct_call" : "window.read");
    kernel.read_own(batches * (bytes / piece), together * piece, call);
    kernel.read_own(batches, bytes % piece, call);
    kernel.read_own(singles, bytes, call);
    kernel.spend(as_real(std::ssize(runs)) * kernels.cost("direct_call"));
  }

  static void copy(KernelSet& kernels, DataKernel& kernel, const HaloWork& work, std::size_t side,
                   std::int64_t column) {
    const PlacedTensor& output = kernels.output();
    const std::vector<StickCopy>& copies = work.copies[side];
    auto next = copies.begin();
    const auto write_up_to = [&](std::int64_t end) {
      for (; next != copies.end() && next->first < end; ++next) {
        const std::int64_t bytes = next->count * stick_bytes(output);
        kernel->write(output.shard_core(next->to, column), bytes,
                      kernel.call(bytes, kernels.cost("write")));
      }
      kernel->write_barrier();
    };
    for (auto strip = static_cast<std::int64_t>(side); strip < work.strips; strip += 2) {
      kernel->wait_front(kStrips[side]);
      write_up_to((strip + 1) * kTileSide);
      kernel.pop(kStrips[side]);
    }
    if (work.strips == 0) write_up_to(INT64_MAX);
    kernel->read_barrier();
  }

  void untilize(KernelSet& kernels, Core core, std::int64_t strips) const {
    const PlacedTensor& input = kernels.inputs[0];
    const std::int64_t tiles = input.shard_page_columns();
    ComputeKernel compute = kernels.compute(core);
    const Pass pass = untilize_pass(kernels, tiles, tiles, input.type, kernels.output().type);
    for (std::int64_t strip = 0; strip < strips; ++strip) {
      compute->reserve(kStrips[strip % 2]);
      compute.run(pass);
      compute->push(kStrips[strip % 2]);
    }
    // The older kernels wait for the whole shard.
    if (!deals_by_kind) return;
    compute.spend(as_real(input.shard_page_rows()) * kernels.cost.cycles_of(pass));
    for (const char* buffer : kStrips) compute->reserve(buffer).push(buffer);
  }
};

template std::shared_ptr<const Attributes> defaults_of<Halo>();

}  // namespace npe::detail::ops
