#include <type_traits>

#include "run/run.hpp"

namespace npe::detail::run {
namespace {

class WeightedSums {
 public:
  explicit WeightedSums(const std::vector<SampleRun>& samples) : samples_(samples) {}

  // Sets the given members of `part(whole)`. Weights may be negative, but no sum is.
  template <class Part, class... Members>
  void set(engine::Outcome& whole, const Part& part, Members... members) const {
    set_found(part(whole), [&](const engine::Outcome& one) { return &part(one); }, members...);
  }

  // The same, where `find` gives null for a sample that lacks the part, which counts as zero.
  template <class Total, class Find, class... Members>
  void set_found(Total& total, const Find& find, Members... members) const {
    (set_one(total.*members, find, members), ...);
  }

 private:
  template <class Number, class Find, class Member>
  void set_one(Number& total, const Find& find, Member member) const {
    double sum = 0;
    for (const SampleRun& sample : samples_) {
      if (const auto* part = find(*sample.outcome))
        sum += sample.weight * static_cast<double>(part->*member);
    }
    total = static_cast<Number>(std::max(0.0, std::is_integral_v<Number> ? std::round(sum) : sum));
  }

  const std::vector<SampleRun>& samples_;
};

}  // namespace

engine::Outcome extrapolate(const std::vector<SampleRun>& samples) {
  const engine::Outcome& first = *samples.front().outcome;
  const WeightedSums sums(samples);
  engine::Outcome whole;
  whole.model = first.model;
  whole.has_details = true;  // No other run could add any.
  whole.delays = first.delays;
  sums.set(whole, [](auto& one) -> auto& { return one; }, &engine::Outcome::end);

  whole.chips = first.chips;
  for (std::size_t i = 0; i < whole.chips.size(); ++i) {
    sums.set(
        whole, [i](auto& one) -> auto& { return one.chips[i]; }, &engine::ChipOutcome::end,
        &engine::ChipOutcome::own_end);
  }
  whole.processors.resize(first.processors.size());
  for (std::size_t i = 0; i < whole.processors.size(); ++i) {
    engine::ProcessorOutcome& processor = whole.processors[i];
    processor.is_contended = first.processors[i].is_contended;
    sums.set(
        whole, [i](auto& one) -> auto& { return one.processors[i]; },
        &engine::ProcessorOutcome::end);
    sums.set(
        whole, [i](auto& one) -> auto& { return one.processors[i].time; },
        &TimeSplit::issuing_cycles, &TimeSplit::computing_cycles);
    const Cycle busy_cycles = processor.time.issuing_cycles + processor.time.computing_cycles;
    processor.end = std::clamp(processor.end, std::min(busy_cycles, whole.end), whole.end);
    processor.time.waiting_cycles = std::max<Cycle>(0, processor.end - busy_cycles);
  }
  whole.links.resize(first.links.size());
  for (std::size_t i = 0; i < whole.links.size(); ++i) {
    sums.set(
        whole, [i](auto& one) -> auto& { return one.links[i]; }, &engine::LinkCounters::flits,
        &engine::LinkCounters::multicast_flits, &engine::LinkCounters::offered_flits,
        &engine::LinkCounters::contended_cycles);
  }
  whole.channels.resize(first.channels.size());
  for (std::size_t i = 0; i < whole.channels.size(); ++i) {
    sums.set(
        whole, [i](auto& one) -> auto& { return one.channels[i]; },
        &engine::ChannelCounters::read_bytes, &engine::ChannelCounters::written_bytes,
        &engine::ChannelCounters::offered_bytes);
    sums.set(
        whole, [i](auto& one) -> auto& { return one.channels[i].times; },
        &engine::DramTimes::reading_cycles, &engine::DramTimes::writing_cycles,
        &engine::DramTimes::turning_cycles);
  }
  // Only collectives use the links, and all their rounds are alike. Their parts may use other
  // links.
  for (const SampleRun& sample : samples)
    whole.ethernet.insert(sample.outcome->ethernet.begin(), sample.outcome->ethernet.end());
  for (auto& [tile, counters] : whole.ethernet) {
    const std::int64_t sampled = counters.packets;
    const auto find = [at = tile](const engine::Outcome& one) {
      const auto found = one.ethernet.find(at);
      return found == one.ethernet.end() ? nullptr : &found->second;
    };
    sums.set_found(counters, find, &engine::EthernetCounters::packets,
                   &engine::EthernetCounters::bytes, &engine::EthernetCounters::busy_cycles,
                   &engine::EthernetCounters::contended_cycles);
    for (Cycle& cycles : counters.router_cycles)
      cycles = sampled > 0 ? cycles * counters.packets / sampled : cycles * whole.end / first.end;
  }
  return whole;
}

}  // namespace npe::detail::run
