#include "program/step_cursor.hpp"

#include <algorithm>
#include <utility>

#include "device/routing.hpp"

namespace npe::detail::program {

// The marks of a loop are no steps of their own: their computing goes to the step after them.
void StepCursor::resolve() {
  while (step_.is<LoopBegin>() || step_.is<LoopEnd>()) {
    if (const auto* loop = step_.as<LoopBegin>()) {
      loops_.push_back({position_, loop->rounds});
    } else if (--loops_.back().rounds_left > 0) {
      position_ = loops_.back().body;
    } else {
      loops_.pop_back();
    }
    const Cycle carried_cycles = step_.compute_cycles;
    step_ = processor_->steps[position_++];
    step_.compute_cycles += carried_cycles;
  }
  auto* transfer = step_.as<Transfer>();
  if (const auto* walk = transfer ? std::get_if<PageWalkId>(&transfer->target) : nullptr) {
    take_next_page(program_->page_walks[static_cast<std::size_t>(*walk)], *transfer);
  }
}

void StepCursor::take_next_page(const PageWalk& walk, Transfer& transfer) {
  const device::Device& device = program_->device();
  if (banks_.empty()) banks_ = device.dram_banks();
  std::int64_t& page = next_pages_[walk.buffer];
  page = walk.jump_to_page.value_or(page);
  transfer.address =
      page_address(walk.first_byte, transfer.bytes, walk.shard_pages, page, std::ssize(banks_));
  const int channel = banks_[page++ / walk.shard_pages % std::ssize(banks_)];
  transfer.target =
      device.tile_id(device.chip_index(processor_->tile),
                     device.dram_channels[channel].bank_tiles[device::index_of(transfer.noc)]);
}

bool is_rolled(const Program& program) {
  return std::ranges::any_of(program.processors, &Processor::is_rolled);
}

void unroll(Program& program) {
  for (Processor& processor : program.processors) {
    if (!processor.is_rolled) continue;
    std::vector<Step> steps;
    for (StepCursor cursor(program, processor); cursor.next();) steps.push_back(cursor.step());
    processor.steps = std::move(steps);
    processor.is_rolled = false;
  }
}

}  // namespace npe::detail::program
