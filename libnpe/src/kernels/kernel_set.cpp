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
  bool computes = pipeline.compute_cycles > 0;
  bool feeds = pipeline.read && (computes || pipeline.write);
  bool drains = pipeline.write && (computes || pipeline.read);

  void read(DataKernel kernel, const Share& share) const {
    units.run(share.count, [&](std::int64_t i) {
      if (feeds) kernel->reserve("in");
      pipeline.read(kernel, share, share.unit(i));
      if (feeds) kernel.push("in");
    });
  }

  void compute(PacedKernel kernel, const Share& share) const {
    units.run(share.count, [&](std::int64_t /*unit*/) {
      if (feeds) kernel->wait_front("in");
      if (drains) kernel->reserve("out");
      kernel.spend(pipeline.compute_cycles);
      if (feeds) kernel->pop("in");
      if (drains) kernel->push("out");
    });
  }

  void write(DataKernel kernel, const Share& share) const {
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

void DataKernel::release_writes() {
  op_.uses(OlderKernel::barrier_per_write) ? (*this)->write_barrier() : (*this)->flush();
}

void DataKernel::push(const std::string& buffer) {
  spend(cost_("queue"));
  (*this)->push(buffer);
}

void DataKernel::pop(const std::string& buffer) {
  spend(cost_("queue"));
  (*this)->pop(buffer);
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
  DataKernel kernel(op, cost, assembler.kernel(core, proc, chip), op.device.usable(noc));
  kernel.spend(launch_cycles);
  return kernel;
}

PacedKernel KernelSet::compute(Core core, int chip) {
  PacedKernel kernel(assembler.kernel(core, "TRISC_1", chip), 0, 0, Noc::noc0);
  kernel.spend(cost("launch.engine"));
  return kernel;
}

void KernelSet::add_pipeline(const Shares& shares, const Pipeline& pipeline) {
  const Stages stages{pipeline, loop(largest_count(shares))};
  const bool computes = stages.computes;
  if (stages.feeds) add_circular_buffer("in", pipeline.depth, pipeline.in_bytes);
  if (stages.drains && computes) add_circular_buffer("out", pipeline.depth, pipeline.out_bytes);
  for (const Share& share : shares) {
    if (pipeline.read) stages.read(reader(share.core, computes), share);
    if (computes) stages.compute(compute(share.core), share);
    if (pipeline.write) stages.write(writer(share.core, computes), share);
  }
}

void KernelSet::refuse(std::string_view variant) const {
  throw InputError(fmt::format("{} has no model {}", op.function, variant));
}

}  // namespace npe::detail::kernels
