#include "ops/op_writer.hpp"

#include <fmt/format.h>

#include <array>

namespace npe::detail::ops {
namespace {

device::System system_for(const Op& op) {
  device::Device device = op.device;
  device.mesh = {1, op.cluster.devices, op.cluster.devices > 1 ? op.cluster.links : 0,
                 op.cluster.is_ring};
  const int channels = device.mesh.links * device::ChipMesh::channels_per_link(device.mesh.columns);
  if (channels > std::ssize(device.ethernet_channels))
    throw InputError(fmt::format("{} has no room for {} links", device.name, device.mesh.links));
  return device::make_system(std::move(device));
}

}  // namespace

double OpCosts::operator()(const std::string& name) {
  const auto found = costs_.cycles.find("op." + name);
  if (found == costs_.cycles.end()) {
    throw DeviceError(
        fmt::format("the kernel costs for {} lack 'op.{}'; only wormhole_b0 and "
                    "blackhole have the costs of ttnn's kernels built in",
                    op_.device.name, name));
  }
  used.insert(found->first);
  return found->second;
}

// Integers cost what floats of their size do.
double OpCosts::by_type(const std::string& prefix, DataType type) {
  constexpr std::array kLike{"bfloat16", "bfloat8_b", "bfloat4_b", "float32",
                             "float32",  "float32",   "bfloat16",  "bfloat8_b"};
  return (*this)(prefix + kLike[static_cast<std::size_t>(type)]);
}

// An approximation looks its result up in a small table.
double OpCosts::vector(VectorWork work) {
  constexpr std::array kNames{"vector.simple", "vector.transcendental", "vector.compound"};
  return (*this)(op_.approximates && work != VectorWork::simple
                     ? "vector.approximate"
                     : kNames[static_cast<std::size_t>(work)]);
}

double OpCosts::vector_work() {
  double cycles = 0;
  for (const VectorWork work : op_.vector_work) cycles += vector(work);
  return cycles;
}

Mover::Mover(OpWriter& writer, Kernel kernel, Noc noc)
    : program::PacedKernel(kernel, 0, 0, noc), writer_(writer) {}

double Mover::cost(double& known, const char* name) {
  if (known < 0) known = writer_.cost(name);
  return known;
}

void Mover::move(bool reads, const PlacedTensor& tensor, std::int64_t page,
                 std::int64_t offset_bytes, std::int64_t bytes) {
  const Place place = tensor.place(page, offset_bytes);
  if (reads) {
    (*this)->read(place, bytes, call(bytes, cost(read_cycles_, "read")));
  } else {
    (*this)->write(place, bytes, call(bytes, cost(write_cycles_, "write")));
  }
}

void Mover::move_row(bool reads, const PlacedTensor& tensor, std::int64_t row, std::int64_t column,
                     std::int64_t elements) {
  const std::int64_t width = tensor.page_width();
  for (const std::int64_t end = column + elements; column < end;) {
    const std::int64_t count = std::min(end - column, width - (column % width));
    move(reads, tensor, (row * tensor.page_columns()) + (column / width),
         column % width * tensor.element_bytes(), count * tensor.element_bytes());
    column += count;
  }
}

TransferOptions Mover::direct_call(std::int64_t bytes) {
  return call(bytes, cost(direct_cycles_, "direct_call"));
}

void Mover::release_writes() {
  writer_.op.uses(OlderKernel::barrier_per_write) ? (*this)->write_barrier() : (*this)->flush();
}

void Mover::push(const std::string& queue) {
  spend(cost(queue_cycles_, "queue"));
  (*this)->push(queue);
}

void Mover::pop(const std::string& queue) {
  spend(cost(queue_cycles_, "queue"));
  (*this)->pop(queue);
}

Shares split_evenly(std::int64_t units, Core grid, CoreOrder order) {
  const std::int64_t cores = std::min(units, area(grid));
  Shares shares;
  for (std::int64_t i = 0, first = 0; i < cores; first += shares[i++].count) {
    shares.push_back({core_in(grid, i, order == CoreOrder::by_columns), first,
                      (units / cores) + (i < units % cores ? 1 : 0)});
  }
  return shares;
}

Shares split_into_blocks(std::int64_t units, Core grid, CoreOrder order) {
  const std::int64_t count = divide_up(units, area(grid));
  Shares shares;
  for (std::int64_t first = 0; first < units; first += count) {
    shares.push_back({core_in(grid, first / count, order == CoreOrder::by_columns), first,
                      std::min(count, units - first)});
  }
  return shares;
}

Shares split_by_shards(const Tensor& tensor) {
  const std::int64_t rows = tensor.shard_page_rows();
  const std::int64_t columns = tensor.shard_page_columns();
  Shares shares;
  for (std::int64_t row = 0; row < tensor.shard_rows(); ++row) {
    for (std::int64_t column = 0; column < tensor.shard_columns(); ++column) {
      const std::int64_t width = std::min(columns, tensor.page_columns() - (column * columns));
      shares.push_back({tensor.shard_core(row, column),
                        (row * rows * tensor.page_columns()) + (column * columns),
                        std::min(rows, tensor.page_rows() - (row * rows)) * width, width,
                        tensor.page_columns()});
    }
  }
  return shares;
}

std::int64_t largest_count(const Shares& shares) {
  return std::ranges::max(shares, {}, &Share::count).count;
}

OpWriter::OpWriter(const Op& call, const program::KernelCosts& costs, Rounds limit)
    : op(call), cost(call, costs), assembler(system_for(call), false), limit_(limit) {
  const std::vector<Core> l1_banks = l1_banks_of(op.grid);
  const std::int64_t banks = std::max(1, assembler.bank_count());
  std::int64_t address = 0;
  const auto allocate = [&](const Tensor& tensor) {
    PlacedTensor placed{tensor, l1_banks, static_cast<std::uint32_t>(address)};
    if (!tensor.memory.is_l1) address += divide_up(tensor.pages(), banks) * tensor.page_bytes();
    return placed;
  };
  std::ranges::transform(op.inputs, std::back_inserter(inputs), allocate);
  output = allocate(op.output);
}

std::int64_t OpWriter::limited(std::int64_t own, std::int64_t most, std::int64_t limit,
                               std::int64_t& longest) {
  longest = std::max(longest, most);
  if (limit >= most) return own;
  const double share = static_cast<double>(own) / static_cast<double>(most);
  return std::max<std::int64_t>(1, std::llround(share * static_cast<double>(limit)));
}

void OpWriter::add_queue(const std::string& name, std::int64_t slots, std::int64_t slot_bytes) {
  assembler.add_queue(name, slots);
  buffer_bytes += slots * slot_bytes;
}

Mover OpWriter::mover(Core core, const std::string& proc, Noc noc, double launch_cycles, int chip) {
  Mover kernel(*this, assembler.kernel(core, proc, chip), op.device.usable(noc));
  kernel.spend(launch_cycles);
  return kernel;
}

program::PacedKernel OpWriter::engine(Core core, int chip) {
  program::PacedKernel kernel(assembler.kernel(core, "TRISC_1", chip), 0, 0, Noc::noc0);
  kernel.spend(cost("launch.engine"));
  return kernel;
}

namespace {

// Which queues join the stages that a pipeline has.
struct Stages {
  const Pipeline& pipeline;
  bool computes = pipeline.compute_cycles > 0;
  bool feeds = pipeline.read && (computes || pipeline.write);
  bool drains = pipeline.write && (computes || pipeline.read);

  void read(Mover kernel, const Share& share, std::int64_t rounds) const {
    for (std::int64_t i = 0; i < rounds; ++i) {
      if (feeds) kernel->reserve("in");
      pipeline.read(kernel, share, share.unit(i));
      if (feeds) kernel.push("in");
    }
  }

  void compute(program::PacedKernel kernel, std::int64_t rounds) const {
    for (std::int64_t i = 0; i < rounds; ++i) {
      if (feeds) kernel->wait_front("in");
      if (drains) kernel->reserve("out");
      kernel.spend(pipeline.compute_cycles);
      if (feeds) kernel->pop("in");
      if (drains) kernel->push("out");
    }
  }

  void write(Mover kernel, const Share& share, std::int64_t rounds) const {
    const std::string drained = computes ? "out" : "in";
    for (std::int64_t i = 0; i < rounds; ++i) {
      if (drains) kernel->wait_front(drained);
      pipeline.write(kernel, share, share.unit(i));
      if (drains) kernel.pop(drained);
    }
    kernel->write_barrier();
  }
};

}  // namespace

void OpWriter::add_pipeline(const Shares& shares, const Pipeline& pipeline) {
  const Stages stages{pipeline};
  const bool computes = stages.computes;
  if (stages.feeds) add_queue("in", pipeline.depth, pipeline.in_bytes);
  if (stages.drains && computes) add_queue("out", pipeline.depth, pipeline.out_bytes);
  const std::int64_t most = largest_count(shares);
  for (const Share& share : shares) {
    const std::int64_t rounds = outer_rounds(share.count, most);
    if (pipeline.read) stages.read(reader(share.core, computes), share, rounds);
    if (computes) stages.compute(engine(share.core), rounds);
    if (pipeline.write) stages.write(writer(share.core, computes), share, rounds);
  }
}

void OpWriter::refuse(std::string_view variant) const {
  throw InputError(fmt::format("{} has no model {}", op.function, variant));
}

}  // namespace npe::detail::ops
