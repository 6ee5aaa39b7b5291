#include "engine/equal_chips.hpp"

#include <algorithm>
#include <map>

namespace npe::detail::engine {
namespace {

using Words = std::vector<std::int64_t>;

std::vector<std::vector<std::uint32_t>> processors_by_chip(const program::Program& program) {
  std::vector<std::vector<std::uint32_t>> by_chip(program.chips.size());
  for (std::uint32_t id = 0; id < program.processors.size(); ++id)
    by_chip[program.device().chip_index(program.processors[id].tile)].push_back(id);
  return by_chip;
}

// All that the engine reads of a chip's steps, in words that do not say which chip it is. So tiles
// count from the chip's first, and semaphores, queues and rectangles in the order of their use.
class StepSpeller {
 public:
  StepSpeller(const program::Program& program, std::size_t chip)
      : program_(program),
        first_tile_(static_cast<std::int64_t>(chip * program.device().tile_count())) {}

  const Words& spell(const program::Step& step) {
    words_.clear();
    add(step.compute_cycles, step.call_cycles, step.effect.index());
    std::visit([this](const auto& effect) { spell(effect); }, step.effect);
    return words_;
  }

 private:
  using Numbers = std::map<std::uint32_t, std::size_t>;

  void add(auto... values) { (words_.push_back(static_cast<std::int64_t>(values)), ...); }
  static std::size_t number(Numbers& numbers, std::uint32_t id) {
    return id == program::kNone ? id : numbers.try_emplace(id, numbers.size()).first->second;
  }

  void spell(const program::Transfer& one) {
    add(one.bytes, number(semaphores_, one.semaphore), one.packet_bytes, one.address, one.kind,
        one.noc, one.vc, one.posted, one.atomic, one.linked, one.inferred, one.target.index());
    if (const auto* id = std::get_if<program::PageWalkId>(&one.target)) {
      const program::PageWalk& walk = program_.page_walks[static_cast<std::size_t>(*id)];
      add(number(buffers_, walk.buffer), walk.shard_pages, walk.jump_to_page.value_or(-1),
          walk.first_byte);
    } else if (const auto* area = std::get_if<program::RectangleId>(&one.target)) {
      const program::Rectangle& rectangle = program_.rectangle(one);
      add(number(rectangles_, static_cast<std::uint32_t>(*area)), rectangle.first.x,
          rectangle.first.y);
      for (const device::TileId tile : rectangle.receivers) add(tile - first_tile_);
    } else {
      add(one.tile() - first_tile_);
    }
  }
  void spell(const program::Barrier& one) {
    add(one.skips_latest, one.exit_cycles, one.awaited, one.noc);
  }
  void spell(const program::SemaphoreWait& one) {
    add(one.count, number(semaphores_, one.semaphore), one.exit_cycles);
  }
  void spell(const program::SemaphoreSignal& one) { add(number(semaphores_, one.semaphore)); }
  void spell(const program::QueueStep& one) {
    add(one.slots, number(queues_, one.queue), program_.queues[one.queue].capacity(), one.call);
  }
  void spell(const program::ZoneBegin& one) { add(one.zone); }
  void spell(const program::ZoneEnd& one) { add(one.zone); }
  void spell(const program::LoopBegin& one) { add(one.rounds); }
  template <class Effect>
    requires std::is_empty_v<Effect>
  void spell(const Effect& /*without_fields*/) {}

  const program::Program& program_;
  std::int64_t first_tile_;
  Words words_;
  Numbers semaphores_;
  Numbers queues_;
  Numbers rectangles_;
  Numbers buffers_;
};

// Makes the list `chips` times as long. `move_to(item, chip)` adapts a copy to its chip.
template <class Item, class Move>
void repeat_list(std::vector<Item>& list, std::size_t chips, const Move& move_to) {
  const std::size_t count = list.size();
  list.reserve(count * chips);
  for (std::size_t i = count; i < count * chips; ++i)
    move_to(list.emplace_back(list[i % count]), i / count);
}

}  // namespace

bool has_equal_chips(const program::Program& program) {
  if (program.chips.size() < 2 || !program.routes.empty()) return false;
  const auto by_chip = processors_by_chip(program);
  for (std::size_t chip = 1; chip < by_chip.size(); ++chip) {
    StepSpeller first(program, 0);
    StepSpeller own(program, chip);
    const auto is_same_step = [&](const program::Step& one, const program::Step& other) {
      return first.spell(one) == own.spell(other);
    };
    const auto is_same_processor = [&](std::uint32_t first_id, std::uint32_t own_id) {
      const program::Processor& one = program.processors[first_id];
      const program::Processor& other = program.processors[own_id];
      return program.device().coord(one.tile) == program.device().coord(other.tile) &&
             one.start == other.start && std::ranges::equal(one.steps, other.steps, is_same_step);
    };
    if (!std::ranges::equal(by_chip.front(), by_chip[chip], is_same_processor)) return false;
  }
  return true;
}

bool repeat_first_chip(const program::Program& program, Outcome& outcome) {
  if (outcome.backoff_cycles > 0) return false;
  const auto by_chip = processors_by_chip(program);
  const std::vector<std::uint32_t>& firsts = by_chip.front();
  const std::size_t chips = by_chip.size();
  const std::size_t flows = outcome.flow_links.size();
  const std::size_t links = outcome.links.size() / chips;
  // Of a Release or a TransferRecord.
  const auto move_to = [&](auto& item, std::size_t chip) {
    std::uint32_t& id = item.step.processor;
    if (id != program::kNone)
      id = by_chip[chip][std::ranges::lower_bound(firsts, id) - firsts.begin()];
    if (item.flow != program::kNone) item.flow += chip * flows;
  };
  for (std::size_t chip = 1; chip < chips; ++chip) {
    for (std::size_t i = 0; i < firsts.size(); ++i) {
      ProcessorOutcome& own = outcome.processors[by_chip[chip][i]] = outcome.processors[firsts[i]];
      for (Stall& stall : own.stalls) move_to(stall.by, chip);
    }
  }
  move_to(outcome.last_transfer.by, chips - 1);
  repeat_list(outcome.transfers, chips, move_to);
  repeat_list(outcome.flow_links, chips, [&](std::vector<device::LinkId>& path, std::size_t chip) {
    for (device::LinkId& link : path) link += chip * links;
  });
  const auto repeat_as_is = [&](auto& list, std::size_t count) {
    list.resize(count);
    repeat_list(list, chips, [](auto& /*item*/, std::size_t /*chip*/) {});
  };
  repeat_as_is(outcome.chips, 1);
  repeat_as_is(outcome.links, links);
  repeat_as_is(outcome.channels, outcome.channels.size() / chips);
  repeat_as_is(outcome.delays, outcome.delays.size());
  repeat_as_is(outcome.flow_flits, flows);
  const auto multiply = [&](auto&... sums) { ((sums *= std::ssize(by_chip)), ...); };
  multiply(outcome.delivered_flits);
  for (auto& [count, time] : outcome.zones)
    multiply(count, time.issuing_cycles, time.waiting_cycles, time.computing_cycles);
  return true;
}

}  // namespace npe::detail::engine
