#include "kernels/kernel_set.hpp"

#include <fmt/format.h>

namespace npe::detail::kernels {
namespace {

device::System system_for(const Launch& op) {
  device::Device device = op.device;
  device.mesh = op.chips;
  const int channels = op.chips.links * device::ChipMesh::channels_per_link(op.chips.columns);
  if (channels > std::ssize(device.ethernet_channels))
    throw InputError(fmt::format("{} has no room for {} links", device.name, op.chips.links));
  return device::make_system(std::move(device));
}

// Which circular buffers join the stages that a pipeline has.
struct Stages {
  const Pipeline& pipeline;
  program::Loop units;
  bool computes = !pipeline.passes.empty();
  bool feeds = pipeline.read && (computes || pipeline.write);
  bool drains = pipeline.write && (computes || pipeline.read);
  bool fills = computes && pipeline.fill_cycles > 0;

  void read(DataKernel kernel, const Share& share) const {
    units.run(share.count, [&](std::int64_t i) {
      if (feeds) kernel->reserve("in");
      pipeline.read(kernel, share, share.unit(i));
      if (feeds) kernel.push("in");
    });
  }

  void compute(ComputeKernel kernel, const Share& share) const {
    if (fills) kernel->wait_front("constant");
    units.run(share.count, [&](std::int64_t /*unit*/) {
      if (feeds) kernel->wait_front("in");
      if (drains) kernel->reserve("out");
      kernel.run(pipeline.passes);
      if (feeds) kernel->pop("in");
      if (drains) kernel->push("out");
    });
  }

  void write(DataKernel kernel, const Share& share) const {
    if (fills) {
      kernel->reserve("constant");
      kernel.spend(pipeline.fill_cycles);
      kernel.push("constant");
    }
    if (!pipeline.write) return;
    const std::string drained = computes ? "out" : "in";
    units.run(share.count, [&](std::int64_t i) {
      if (drains) kernel->wait_front(drained);
      pipeline.write(kernel, share, share.unit(i));
      if (drains) kernel.pop(drained);
    });
    kernel->write_barrier();
  }
};

}  // namespace

void DataKernel::move(bool reads, const PlacedTensor& tensor, std::int64_t page,
                      std::int64_t offset_bytes, std::int64_t bytes) {
  const Place place = tensor.place(page, offset_bytes);
  if (reads) {
    (*this)->read(place, bytes, call(bytes, cost_("read")));
  } else {
    (*this)->write(place, bytes, call(bytes, cost_("write")));
  }
}

void DataKernel::move_row(bool reads, const PlacedTensor& tensor, std::int64_t row,
                          std::int64_t column, std::int64_t elements) {
  const std::int64_t width = tensor.page_width();
  for (const std::int64_t end = column + elements; column < end;) {
    const std::int64_t count = std::min(end - column, width - (column % width));
    move(reads, tensor, (row * tensor.page_columns()) + (column / width),
         column % width * tensor.element_bytes(), count * tensor.element_bytes());
    column += count;
  }
}

void DataKernel::read_own(std::int64_t count, std::int64_t bytes, double call_cycles) {
  if (count * bytes == 0) return;
  for (; op_.is_unrolled && count > 1; --count)
    (*this)->read(core_, bytes, call(bytes, call_cycles));
  (*this)->read(core_, count * bytes, call(count * bytes, call_cycles));
  spend(as_real(count - 1) * call_cycles);
}

void DataKernel::fill_zeros(std::int64_t bytes) {
  constexpr std::int64_t kZeroBytes = 512;
  read_own(bytes / kZeroBytes, kZeroBytes, cost_("direct_call"));
  read_own(1, bytes % kZeroBytes, cost_("direct_call"));
  (*this)->read_barrier();
}

void DataKernel::release_writes() {
  op_.uses(OlderKernel::barrier_per_write) ? (*this)->write_barrier() : (*this)->flush();
}

void DataKernel::push(const std::string& buffer, std::int64_t slots) {
  spend(cost_("queue"));
  (*this)->push(buffer, slots);
}

void DataKernel::pop(const std::string& buffer, std::int64_t slots) {
  spend(cost_("queue"));
  (*this)->pop(buffer, slots);
}

void ComputeKernel::run(const Pass& pass) {
  if (pass.tiles == 0) return;
  if (std::exchange(latest_, pass.name) != pass.name) {
    const bool is_new = std::ranges::count(fetched_, pass.name) == 0;
    // The kernel's launch covers the start of its first pass.
    if (!fetched_.empty()) spend(cost_("pass") + (is_new ? cost_("pass.first") : 0));
    if (is_new) fetched_.push_back(pass.name);
  }
  spend(cost_.cycles_of(pass));
}

KernelSet::KernelSet(const Launch& launch, const program::KernelCosts& costs,
                     program::LoopNest& nest)
    : op(launch), loops(nest), cost(launch, costs), assembler(system_for(launch), false) {
  const std::int64_t banks = std::max(1, assembler.bank_count());
  std::int64_t address = 0;
  const auto allocate = [&](const TensorSpec& spec) {
    PlacedTensor placed{spec, {}, static_cast<std::uint32_t>(address)};
    if (!spec.memory.is_l1) address += divide_up(spec.pages(), banks) * spec.page_bytes();
    if (spec.memory.is_l1 && !spec.is_sharded()) placed.l1_banks = tensor::l1_banks_of(op.grid);
    return placed;
  };
  std::ranges::transform(op.inputs, std::back_inserter(inputs), allocate);
  for (const Output& one : op.outputs)
    outputs.push_back(one.updated_input ? inputs[*one.updated_input] : allocate(one));
}

void KernelSet::add_circular_buffer(const std::string& name, std::int64_t slots,
                                    std::int64_t slot_bytes) {
  assembler.add_queue(name, slots);
  buffer_bytes += slots * slot_bytes;
}

DataKernel KernelSet::data_kernel(Core core, const std::string& proc, Noc noc, double launch_cycles,
                                  int chip) {
  DataKernel kernel(op, cost, assembler.kernel(core, proc, chip), core, op.device.usable(noc));
  kernel.spend(launch_cycles);
  return kernel;
}

ComputeKernel KernelSet::compute(Core core, int chip) {
  ComputeKernel kernel(cost, assembler.kernel(core, "TRISC_1", chip));
  kernel.spend(cost("launch.engine"));
  return kernel;
}

void KernelSet::add_pipeline(const Shares& shares, const Pipeline& pipeline) {
  const Stages stages{pipeline, loop(largest_count(shares))};
  const bool computes = stages.computes;
  if (stages.feeds) add_circular_buffer("in", pipeline.depth, pipeline.in_bytes);
  if (stages.drains && computes) add_circular_buffer("out", pipeline.depth, pipeline.out_bytes);
  if (stages.fills) add_circular_buffer("constant", 1, 0);
  for (const Share& share : shares) {
    if (pipeline.read) stages.read(reader(share.core, computes), share);
    if (computes) stages.compute(compute(share.core), share);
    if (pipeline.write || stages.fills) stages.write(writer(share.core, computes), share);
  }
}

// A core is ready for an op only some time after its last one has ended. Those that were busiest
// are ready last, and ttnn gives the most work to the first cores.
program::Program KernelSet::finish() {
  program::Program program = std::move(assembler).finish();
  if (!op.is_traced) return program;
  std::map<int, std::vector<device::TileId>> busy_tiles;
  for (const program::Processor& processor : program.processors) {
    std::vector<device::TileId>& tiles = busy_tiles[program.chip_of(processor.tile)];
    const bool has_work = processor.steps.size() > 1 || processor.steps[0].compute_cycles > 0;
    if (has_work && std::ranges::count(tiles, processor.tile) == 0) tiles.push_back(processor.tile);
  }
  for (program::Processor& processor : program.processors) {
    const std::vector<device::TileId>& tiles = busy_tiles[program.chip_of(processor.tile)];
    const std::int64_t earlier = tiles.end() - std::ranges::find(tiles, processor.tile) - 1;
    if (earlier <= 0) continue;
    processor.start = device::whole_cycles(cost("dispatch.spread") * as_real(earlier) /
                                           as_real(std::ssize(tiles) - 1));
  }
  return program;
}

void KernelSet::refuse(std::string_view variant) const {
  throw InputError(fmt::format("{} has no model {}", op.function, variant));
}

}  // namespace npe::detail::kernels
