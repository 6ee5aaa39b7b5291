#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "program/program.hpp"

namespace npe::detail::program {

/// Goes through a processor's steps in the order in which they run: round its loops, and with a
/// tile for each page. It reads a step only on reaching it. The program must outlive it.
class StepCursor {
 public:
  StepCursor(const Program& program, const Processor& processor)
      : program_(&program), processor_(&processor) {}

  /// Moves to the next step, or at first to the first. False after the last.
  bool next() {
    if (position_ == processor_->steps.size()) return false;
    step_ = processor_->steps[position_++];
    ++index_;
    // Processors take turns, which is too many streams for the hardware to fetch ahead.
    __builtin_prefetch(processor_->steps.data() +
                       std::min(position_ + 2, processor_->steps.size()));
    if (processor_->is_rolled) resolve();
    return true;
  }

  const Step& step() const { return step_; }
  /// As in a StepRef.
  std::uint32_t index() const { return index_; }

 private:
  struct OpenLoop {
    std::size_t body = 0;
    std::int64_t rounds_left = 0;
  };

  void resolve();
  void take_next_page(const PageWalk& walk, Transfer& transfer);

  const Program* program_;
  const Processor* processor_;
  std::size_t position_ = 0;
  std::uint32_t index_ = kNone;  // Wraps to 0.
  Step step_;
  std::vector<OpenLoop> loops_;
  std::vector<int> banks_;
  std::map<std::uint32_t, std::int64_t> next_pages_;
};

/// Those that results list.
template <class Visit>
void for_each_transfer(const Program& program, const Processor& processor, const Visit& visit) {
  for (StepCursor cursor(program, processor); cursor.next();) {
    const auto* transfer = cursor.step().as<Transfer>();
    if (transfer && !transfer->inferred) visit(*transfer);
  }
}

bool is_rolled(const Program& program);

/// Writes out every round of every loop, so that a StepRef indexes Processor::steps.
void unroll(Program& program);

/// Follows the zones that a processor is in.
class ZoneStack {
 public:
  /// The innermost zone around the step's computing and call, or kNone. Call it for each step.
  std::uint32_t pass(const Step& step) {
    const std::uint32_t zone = open_.back();
    if (const auto* begin = step.as<ZoneBegin>()) open_.push_back(begin->zone);
    if (step.is<ZoneEnd>()) open_.pop_back();
    return zone;
  }

 private:
  std::vector<std::uint32_t> open_{kNone};
};

}  // namespace npe::detail::program
