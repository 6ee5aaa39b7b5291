#include "ops/reduce/fold.hpp"

#include "ops/layout/moves.hpp"

namespace npe::detail::ops {
namespace {

class FoldingCore {
 public:
  FoldingCore(KernelSet& kernels, const Fold& fold, const Share& share)
      : fold_(fold),
        share_(share),
        reader_(kernels.reader(share.core, true)),
        compute_(kernels.compute(share.core)),
        writer_(kernels.writer(share.core, true)) {
    if (fold.constant_bytes > 0) reader_.fill_zeros(fold.constant_bytes);
    reader_.spend(fold.filling_cycles);
    if (!fold.accumulation) return;
    Pass whole = *fold.accumulation;
    whole.depth = fold.steps;
    whole.vector_cycles *= as_real(fold.steps);
    step_cycles_ = kernels.cost.cycles_of(whole) / as_real(fold.steps);
  }

  void run(const program::Loop& groups, const program::Loop& steps) {
    const std::int64_t group_count = divide_up(share_.count, fold_.abreast);
    unread_ = std::min(share_.count, groups.rounds(group_count) * fold_.abreast) *
              steps.rounds(fold_.steps);
    groups.run(group_count, [&](std::int64_t group) {
      const std::int64_t first = group * fold_.abreast;
      const std::int64_t end = std::min(share_.count, first + fold_.abreast);
      steps.run(fold_.steps, [&](std::int64_t step) {
        for (std::int64_t i = first; i < end; ++i) take_step(share_.unit(i), step);
      });
      for (std::int64_t i = first; i < end && !fold_.writes_each_step; ++i) {
        compute_.run(fold_.closing_passes);
        write(share_.unit(i), 0);
      }
    });
    writer_->write_barrier();
  }

 private:
  void take_step(std::int64_t unit, std::int64_t step) {
    if (batch_read_ == 0) {
      batch_ = std::min(fold_.batch, unread_);
      reader_->reserve("in", batch_);
    }
    fold_.read(reader_, share_, unit, step);
    if (++batch_read_ == batch_) {
      reader_->read_barrier();
      reader_.push("in", batch_);
      unread_ -= std::exchange(batch_read_, 0);
    }
    compute_->wait_front("in");
    compute_.spend(step_cycles_);
    compute_.run(fold_.step_passes);
    compute_->pop("in");
    if (fold_.writes_each_step) write(unit, step);
  }

  void write(std::int64_t unit, std::int64_t step) {
    if (!fold_.write) return;
    compute_->reserve("out").push("out");
    writer_->wait_front("out");
    fold_.write(writer_, share_, unit, step);
    writer_.pop("out");
  }

  const Fold& fold_;
  const Share& share_;
  DataKernel reader_;
  ComputeKernel compute_;
  DataKernel writer_;
  double step_cycles_ = 0;
  std::int64_t unread_ = 0;
  std::int64_t batch_ = 0;
  std::int64_t batch_read_ = 0;
};

}  // namespace

Axis::Axis(const TensorSpec& tensor, std::size_t dim) {
  const Shape pages = tensor.page_shape();
  length = pages[dim];
  stride = volume_of(std::span(pages).subspan(dim + 1));
  units = tensor.pages() / length;
}

void Fold::lower(KernelSet& kernels, const Shares& shares) const {
  kernels.add_circular_buffer("in", depth * batch, in_bytes);
  if (write) kernels.add_circular_buffer("out", depth, out_bytes);
  kernels.buffer_bytes += constant_bytes;
  const program::Loop groups = kernels.loop(divide_up(kernels::largest_count(shares), abreast));
  for (const Share& share : shares)
    FoldingCore(kernels, *this, share).run(groups, kernels.loop(steps, 1));
}

Fold::Stage axis_reader(const PlacedTensor& tensor, const Axis& axis) {
  return [&tensor, axis](DataKernel& reader, const Share& /*share*/, std::int64_t unit,
                         std::int64_t step) { reader.read(tensor, axis.page(unit, step)); };
}

Fold::Stage unit_writer(const PlacedTensor& tensor) {
  return [&tensor](DataKernel& writer, const Share& /*share*/, std::int64_t unit,
                   std::int64_t /*step*/) {
    writer.write(tensor, unit);
    writer->write_barrier();
  };
}

}  // namespace npe::detail::ops
