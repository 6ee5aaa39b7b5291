// On one chip, calls that overlap count once. Chips that run mostly the same calls are taken launch
// by launch: each takes as long as on its slowest chip. A collective's time holds its wait for the
// others, which is counted already, so there it is the chips' mean. Other chips work on their own,
// and the run is as long as the busiest one's.

#include "graph/total.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <map>
#include <span>

#include "ops/op.hpp"
#include "support/arithmetic.hpp"
#include "support/text.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::graph {
namespace {

constexpr std::int64_t kUnlisted = TimedCall::kUnlisted;
constexpr std::size_t kNamedLines = 6;

using Timed = TimedCall;
using Launch = std::vector<const Timed*>;

bool is_collective(std::string_view name) {
  const std::string lower = lower_case(name);
  return std::ranges::any_of(
      std::array{"allgather", "reducescatter", "allreduce"},
      [&](const char* word) { return lower.find(word) != std::string::npos; });
}

void add(std::optional<double>& sum, std::optional<double> value, double weight = 1) {
  if (value) sum = sum.value_or(0) + (weight * *value);
}

class Totaller {
 public:
  Totaller(const OpSet& set, const std::vector<OpTimes>& times)
      : set_(set), flow_(*set.flow), times_(times) {
    std::vector<std::int64_t> node_of(flow_.calls.size(), kUnlisted);
    std::int64_t count = 0;
    for (const auto* nodes : {&set.ops, &set.unmodelled}) {
      for (const Node& node : *nodes) {
        for (const std::int64_t call : node.calls) node_of[call] = count;
        ++count;
      }
    }
    shares_.resize(count);
    std::int64_t listed = 0;
    for (const OpTimes& one : times)
      positions_.push_back(one.predicted_ns ? std::optional(listed++) : std::nullopt);
    for (const std::int64_t call : set.taken)
      chips_[flow_.calls[call].chip].push_back(timed(call, node_of[call]));
    for (auto& [chip, calls] : chips_) find_overlaps(calls);
  }

  Total total() && {
    run_.taken = set_.taken_text + (set_.is_selection ? ", and only the selected ops" : "");
    run_.target = set_.target;
    run_.chips = static_cast<int>(chips_.size());
    run_.left_out_ns = set_.left_out_ns;
    run_.findings = set_.notes;
    run_.problems = set_.problems;
    run_.is_replay = !set_.taken.empty() && std::ranges::all_of(set_.taken, [&](std::int64_t call) {
      return flow_.calls[call].metal_trace_id.has_value();
    });
    for (const auto& [chip, calls] : chips_) {
      ChipTime& own = run_.chip_times.emplace_back(ChipTime{chip});
      for (const Timed& one : calls) {
        if (!is_counted(one)) continue;
        ++own.calls;
        own.time_ns += one.time_ns();
        own.gaps_ns += one.idle_ns.value_or(0);
      }
    }
    add_launches();
    name_problems();
    take_own_traces();
    const auto middle = shares_.begin() + std::ssize(set_.ops);
    return {std::move(run_),     {shares_.begin(), middle}, {middle, shares_.end()},
            std::move(counted_), std::move(merged_),        std::move(chips_)};
  }

 private:
  bool is_counted(const Timed& one) const { return one.node != kUnlisted || !set_.is_selection; }
  const OpTimes* times_of(std::int64_t node) const {
    return node >= 0 && node < std::ssize(times_) ? &times_[node] : nullptr;
  }

  Timed timed(std::int64_t call, std::int64_t node) const {
    const OpTimes* own = times_of(node);
    return {call,
            node,
            own && own->traced_ns ? own->traced_ns : flow_.calls[call].kernel_ns,
            own ? own->predicted_ns : std::nullopt,
            {}};
  }

  // A gap is counted from the end of the call before, which need not be the last to end. The wait
  // before the stretch, or before any piece of it, is no part of it.
  void find_overlaps(std::vector<Timed>& calls) const {
    double end_ns = 0;
    double busy_until_ns = 0;
    const Timed* before = nullptr;
    for (Timed& one : calls) {
      const double time_ns = one.time_ns();
      std::optional<double> gap_ns = before && flow_.origins[one.call].previous == before->call
                                         ? flow_.calls[one.call].gap_ns
                                         : std::nullopt;
      const OpTimes* own = times_of(one.node);
      const OpTimes* earlier = before ? times_of(before->node) : nullptr;
      if (!gap_ns && own && earlier && own->start_ns && earlier->start_ns)
        gap_ns =
            std::min(0.0, *own->start_ns - *earlier->start_ns - before->measured_ns.value_or(0));
      const double start_ns = gap_ns ? end_ns + *gap_ns : busy_until_ns;
      end_ns = start_ns + time_ns;
      if (gap_ns) one.idle_ns = std::max(0.0, start_ns - busy_until_ns);
      one.overlap_ns = std::max(0.0, busy_until_ns - start_ns);
      if (start_ns < busy_until_ns && time_ns > 0)
        one.visible = std::max(0.0, end_ns - busy_until_ns) / time_ns;
      busy_until_ns = std::max(busy_until_ns, end_ns);
      before = &one;
    }
  }

  // The run waits for the whole of a traced op, but each chip is busy only with its own part.
  void take_own_traces() {
    for (ChipTime& own : run_.chip_times) {
      for (Timed& one : chips_[own.chip]) {
        const OpTimes* times = times_of(one.node);
        if (times == nullptr || !times->traced_ns_by_chip) continue;
        for (const auto& [chip, traced_ns] : *times->traced_ns_by_chip) {
          if (chip != own.chip) continue;
          own.time_ns += (one.visible * traced_ns) - one.time_ns();
          one.measured_ns = traced_ns;
        }
      }
    }
  }

  // A launch is the n-th call of one name on each chip.
  std::vector<Launch> find_launches() const {
    std::vector<Launch> launches;
    std::map<std::string_view, std::vector<std::size_t>> by_name;
    for (const auto& [chip, calls] : chips_) {
      std::map<std::string_view, std::size_t> executions;
      for (const Timed& one : calls) {
        const std::string& name = flow_.calls[one.call].name;
        std::vector<std::size_t>& known = by_name[name];
        const std::size_t execution = executions[name]++;
        if (execution == known.size()) {
          known.push_back(launches.size());
          launches.emplace_back();
        }
        launches[known[execution]].push_back(&one);
      }
    }
    std::ranges::stable_sort(launches, {},
                             [](const Launch& launch) { return launch.front()->call; });
    return launches;
  }

  Timed merged(const Launch& launch) const {
    Timed slowest = **std::ranges::max_element(launch, {}, &Timed::time_ns);
    if (!slowest.measured_ns || !is_collective(flow_.calls[slowest.call].name)) return slowest;
    double sum_ns = 0;
    for (const Timed* one : launch) sum_ns += one->measured_ns.value_or(*slowest.measured_ns);
    slowest.measured_ns = sum_ns / as_real(std::ssize(launch));
    return slowest;
  }

  void add_launches() {
    const std::vector<Launch> launches = find_launches();
    if (launches.empty()) return;
    const ChipTime busiest = std::ranges::max(run_.chip_times, {}, &ChipTime::time_ns);
    double merged_ns = 0;
    std::size_t shared = 0;
    for (const Launch& launch : launches) {
      const Timed one = merged(launch);
      merged_ns += is_counted(one) ? one.time_ns() : 0;
      shared += launch.size() == chips_.size() ? 1 : 0;
    }
    const bool is_in_step = 3 * shared >= 2 * launches.size();
    for (const Launch& launch : launches) {
      Timed one = merged(launch);
      if (!is_in_step || merged_ns < busiest.time_ns) {
        const auto own = std::ranges::find(
            launch, busiest.chip, [&](const Timed* each) { return flow_.calls[each->call].chip; });
        if (own != launch.end()) one = **own;
        if (own == launch.end()) std::tie(one.visible, one.idle_ns) = std::pair(0, std::nullopt);
      }
      add_launch(one, launch);
    }
    const double whole = run_.measured_ns.value_or(as_real(std::ssize(run_.calls)));
    run_.modelled_pct =
        whole > 0 ? 100 * (run_.measured_ns ? modelled_ns_ : modelled_calls_) / whole : 0;
    run_.gaps_are_modelled = !measured_gaps_ns_ && waited_calls_ > 1;
    run_.gaps_ns = measured_gaps_ns_.value_or(set_.is_selection ? 0 : traced_gaps_ns_);
    run_.predicted_ns += run_.floor_ns;
    add_range();
    describe_imbalance(launches, busiest);
  }

  void add_error(const Node& node, double visible, double predicted_ns) {
    if (!node.op) return;
    const ops::DeviceOp& op = node.op->data();
    family_errors_ns_[op.attributes->signature().family] +=
        visible * (op.range_around(predicted_ns)[1] - predicted_ns);
  }

  // The ops of one family err together, and the families independently.
  void add_range() {
    if (has_untimed_ || family_errors_ns_.empty()) return;
    double error_ns = 0;
    for (const auto& [family, own_ns] : family_errors_ns_) error_ns = std::hypot(error_ns, own_ns);
    const double factor = 1 + (error_ns / std::max(1.0, run_.predicted_ns));
    run_.range_ns = {std::floor(run_.predicted_ns / factor), std::ceil(run_.predicted_ns * factor)};
  }

  void add_launch(const Timed& one, const Launch& launch) {
    CountedLaunch& counted = counted_.emplace_back(
        CountedLaunch{{}, one.visible, one.measured_ns, one.idle_ns, is_counted(one)});
    std::ranges::transform(launch, std::back_inserter(counted.calls), &Timed::call);
    if (one.node == kUnlisted) run_.other_ns += one.time_ns();
    if (!is_counted(one)) return;
    merged_.push_back(one);
    const Call& call = flow_.calls[one.call];
    const std::int64_t unmodelled = one.node - std::ssize(set_.ops);
    const std::optional<double> predicted_ns =
        one.predicted_ns ? one.predicted_ns : one.measured_ns;
    run_.calls.push_back({call.name, times_of(one.node) ? positions_[one.node] : std::nullopt,
                          unmodelled >= 0 ? std::optional(unmodelled) : std::nullopt, call.id,
                          one.measured_ns, predicted_ns, one.idle_ns, call.source});
    if (call.l1_bytes > run_.peak_l1_bytes)
      std::tie(run_.peak_l1_bytes, run_.peak_l1_source) = std::tie(call.l1_bytes, call.source);
    add(run_.measured_ns, one.measured_ns, one.visible);
    run_.predicted_ns += one.visible * predicted_ns.value_or(0);
    if (!predicted_ns && unmodelled >= 0)
      run_.floor_ns += set_.unmodelled[unmodelled].floor_ns.value_or(0);
    has_untimed_ |= !predicted_ns;
    if (one.predicted_ns) add_error(set_.ops[one.node], one.visible, *one.predicted_ns);
    add(measured_gaps_ns_, one.idle_ns);
    if (one.visible > 0 && waited_calls_++ > 0)
      traced_gaps_ns_ += flow_.origins[one.call].traced_gap_ns;
    modelled_calls_ += one.predicted_ns ? 1 : 0;
    modelled_ns_ += one.predicted_ns ? one.visible * one.measured_ns.value_or(0) : 0;
    if (one.node == kUnlisted) return;
    RunShare& share = shares_[one.node];
    ++share.calls;
    share.weight += one.visible;
    add(share.measured_ns, one.measured_ns, one.visible);
    add(share.gaps_ns, one.idle_ns);
    for (const Timed* each : launch)
      share.unmeasured_calls += set_.is_report && flow_.is_measured && !each->measured_ns ? 1 : 0;
  }

  void describe_imbalance(const std::vector<Launch>& launches, ChipTime busiest) {
    const ChipTime idlest = std::ranges::min(run_.chip_times, {}, &ChipTime::time_ns);
    if (busiest.time_ns <= threshold::kImbalanceRatio * idlest.time_ns) return;
    std::map<std::string_view, double> excess_ns;
    for (const Launch& launch : launches) {
      for (const Timed* one : launch) {
        const Call& call = flow_.calls[one->call];
        if (is_counted(*one))
          excess_ns[call.name] += one->time_ns() * ((call.chip == busiest.chip ? 1 : 0) -
                                                    (call.chip == idlest.chip ? 1 : 0));
      }
    }
    const auto most =
        std::ranges::max_element(excess_ns, {}, [](const auto& entry) { return entry.second; });
    run_.findings.push_back(fmt::format(
        "the chips are out of balance: chip {} is busy for {:.1f} us and chip {} for {:.1f} us. "
        "{} makes up {:.1f} us of the difference",
        busiest.chip, busiest.time_ns / 1000, idlest.chip, idlest.time_ns / 1000, most->first,
        most->second / 1000));
  }

  // Where a chip's calls are only the start of another's, the rest of its rows are lost.
  void name_short_chips() {
    const auto name_of = [&](const Timed& one) -> const std::string& {
      return flow_.calls[one.call].name;
    };
    const auto fullest =
        std::ranges::max_element(chips_, {}, [](const auto& entry) { return entry.second.size(); });
    for (const auto& [chip, calls] : chips_) {
      const std::size_t missing = fullest->second.size() - calls.size();
      if (missing > 0 && std::ranges::equal(calls, std::span(fullest->second).first(calls.size()),
                                            {}, name_of, name_of))
        return run_.problems.push_back(fmt::format(
            "chip {} lacks the last {} of chip {}'s calls, so the report may be cut short", chip,
            missing, fullest->first));
    }
  }

  void name_problems() {
    if (!set_.is_report) return;
    std::map<std::string_view, std::vector<std::size_t>> lines;  // By what is wrong with them.
    for (const std::int64_t call : set_.taken) {
      const Origin& origin = flow_.origins[call];
      if (!origin.damage.empty()) lines[origin.damage].push_back(origin.line);
    }
    for (const auto& [damage, own] : lines) {
      const auto named = std::span(own).first(std::min(own.size(), kNamedLines));
      const std::string text = fmt::format(
          "line{} {}{}: {}", own.size() > 1 ? "s" : "", fmt::join(named, ", "),
          own.size() > named.size() ? fmt::format(" and {} more", own.size() - named.size()) : "",
          damage);
      (damage == kRecoveredTime ? run_.findings : run_.problems).push_back(text);
    }
    if (set_.taken.empty()) run_.problems.emplace_back("none of its ops ran on a device");
    if (flow_.is_measured) name_short_chips();
  }

  const OpSet& set_;
  const Flow& flow_;
  const std::vector<OpTimes>& times_;
  std::vector<std::optional<std::int64_t>>
      positions_;  // Of each op, among those that have a result.
  std::map<int, std::vector<Timed>> chips_;
  std::vector<RunShare> shares_;
  std::vector<CountedLaunch> counted_;
  std::vector<Timed> merged_;
  RunTotal run_;
  std::optional<double> measured_gaps_ns_;
  std::map<std::string_view, double> family_errors_ns_;
  bool has_untimed_ = false;
  double traced_gaps_ns_ = 0;
  double waited_calls_ = 0;
  double modelled_calls_ = 0;
  double modelled_ns_ = 0;
};

}  // namespace

Total total_of(const OpSet& set, const std::vector<OpTimes>& times) {
  return Totaller(set, times).total();
}

}  // namespace npe::detail::graph
