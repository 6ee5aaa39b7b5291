#include "graph/stretch.hpp"

#include <fmt/ranges.h>

#include <map>
#include <ranges>

#include "support/text.hpp"

namespace npe::detail::graph {
namespace {

using Marks = std::vector<Signpost>::const_iterator;

bool only_closes(const Signpost& signpost) {
  const std::string name = lower_case(signpost.name);
  return name.ends_with("stop") || name.ends_with("end");
}

bool has_device_calls(const Flow& flow, const Stretch& stretch) {
  for (std::size_t i = 0; i < flow.calls.size(); ++i) {
    if (stretch.has[i] && flow.is_on_device(i)) return true;
  }
  return false;
}

// A traced op without a row has no place among the signposts, and stays.
Stretch between(const Flow& flow, const Signpost* start, const Signpost* end) {
  std::pair<std::string, std::string> names{"the start", "the end"};
  std::pair<std::int64_t, std::int64_t> rows{-1, INT64_MAX};
  if (start != nullptr)
    std::tie(names.first, rows.first) =
        std::pair("signpost '" + start->name + "'", start->report_row);
  if (end != nullptr) {
    names.second = fmt::format("{}'{}'", start != nullptr ? "" : "signpost ", end->name);
    rows.second = end->report_row;
  }
  Stretch stretch{{}, fmt::format("the stretch from {} to {}", names.first, names.second)};
  for (const Call& call : flow.calls)
    stretch.has.push_back(!call.report_row ||
                          (call.report_row > rows.first && call.report_row < rows.second));
  return stretch;
}

Marks find_signpost(const Flow& flow, Marks from, const std::string& name) {
  const auto found = std::ranges::find(from, flow.signposts.end(), name, &Signpost::name);
  if (found != flow.signposts.end()) return found;
  std::vector<std::string_view> others;
  for (auto other = from; other != flow.signposts.end(); ++other) {
    if (std::ranges::count(others, other->name) == 0) others.emplace_back(other->name);
  }
  throw InputError(fmt::format("the run has no {}signpost '{}'{}",
                               from == flow.signposts.begin() ? "" : "later ", name,
                               others.empty() ? "" : "; " + suggestion(name, others)));
}

// As in tt-perf-report, a name stands for its first signpost. `execution` chooses a later one.
Stretch between_named(const Flow& flow, const Selection& selection) {
  const Signpost* start = nullptr;
  auto next = flow.signposts.begin();
  for (std::int64_t i = 0; selection.start_signpost && i < selection.execution.value_or(1); ++i) {
    next = find_signpost(flow, next, *selection.start_signpost);
    start = &*next++;
  }
  const auto& end = selection.end_signpost;
  Stretch stretch = between(flow, start, end ? &*find_signpost(flow, next, *end) : nullptr);
  stretch.counts_each_op = start == nullptr;
  return stretch;
}

// The time of the calls that `is_left_out` chooses, on their busiest chip.
template <class Choose>
double time_of(const Flow& flow, const Choose& is_left_out) {
  std::map<int, double> by_chip_ns;
  double most_ns = 0;
  for (std::size_t i = 0; i < flow.calls.size(); ++i) {
    if (!flow.is_on_device(i) || !is_left_out(i)) continue;
    const Call& call = flow.calls[i];
    most_ns = std::max(most_ns, by_chip_ns[call.chip] += call.kernel_ns.value_or(0));
  }
  return most_ns;
}

void describe_rest(const Flow& flow, const Signpost& start, Stretch& stretch) {
  const auto own = std::ranges::count(stretch.has, true);
  if (own < std::ssize(flow.calls))
    stretch.notes.push_back(
        fmt::format("this part has only {} of the run's {} calls; use --start-signpost, "
                    "--end-signpost or --ignore-signposts to analyse another",
                    own, flow.calls.size()));
  // A sliver whose name comes only once is hardly a pass of the model.
  const bool recurs = std::ranges::count(flow.signposts, start.name, &Signpost::name) > 1;
  if (!recurs && 10 * own < std::ssize(flow.calls))
    stretch.left_out_ns = time_of(flow, [&](std::size_t call) {
      return !stretch.has[call] && !flow.calls[call].metal_trace_id;
    });
  if (const Signpost& last = flow.signposts.back();
      &last != &start && last.name == start.name && last.report_row > flow.calls.back().report_row)
    stretch.problems.push_back(fmt::format(
        "nothing follows its last signpost '{}', so the report may be cut short", last.name));
}

std::optional<Stretch> last_opened(const Flow& flow) {
  const Signpost* end = nullptr;
  for (const Signpost& start : std::views::reverse(flow.signposts)) {
    const Signpost* own_end = std::exchange(end, &start);
    if (only_closes(start)) continue;
    const auto first = std::ranges::upper_bound(
        flow.calls, start.report_row, {},
        [](const Call& call) { return call.report_row.value_or(INT64_MAX); });
    if (first == flow.calls.end() || (own_end && first->report_row > own_end->report_row)) continue;
    Stretch stretch = between(flow, &start, own_end);
    if (!has_device_calls(flow, stretch)) continue;
    describe_rest(flow, start, stretch);
    return stretch;
  }
  return std::nullopt;
}

std::optional<Stretch> last_replays(const Flow& flow) {
  std::map<std::uint64_t, std::int64_t> sizes;  // Of each replay, in calls.
  for (const Call& call : flow.calls) {
    if (call.metal_trace_id) ++sizes[*call.metal_trace_id];
  }
  if (sizes.empty()) return std::nullopt;
  std::map<std::uint64_t, std::pair<std::uint64_t, std::int64_t>>
      traces;  // The last replay, and the longest's size.
  for (const auto& [replay, size] : sizes) {
    auto& [last, longest] = traces[replay >> 32U];
    last = replay;
    longest = std::max(longest, size);
  }
  Stretch stretch{{},
                  traces.size() > 1
                      ? fmt::format("the last replay of each of {} Metal traces", traces.size())
                      : "the last replay of its Metal trace"};
  for (const Call& call : flow.calls)
    stretch.has.push_back(call.metal_trace_id &&
                          traces[*call.metal_trace_id >> 32U].first == call.metal_trace_id);
  const auto first = std::ranges::find_if(
      flow.calls, [](const Call& call) { return call.metal_trace_id.has_value(); });
  stretch.left_out_ns = time_of(flow, [&](std::size_t call) {
    return std::cmp_greater(call, first - flow.calls.begin()) && !flow.calls[call].metal_trace_id;
  });
  if (stretch.left_out_ns > 0)
    stretch.notes.push_back(
        fmt::format("ops between and after the replays take another {:.1f} us; use "
                    "--ignore-signposts to include them",
                    stretch.left_out_ns / 1000));
  for (const auto& [trace, replays] : traces) {
    if (sizes[replays.first] == replays.second) continue;
    stretch.problems.push_back(fmt::format(
        "the last replay of Metal trace {} has {} calls, and an earlier one {}, so it is cut short",
        trace, sizes[replays.first], replays.second));
  }
  return stretch;
}

// The pass of each call, from 1, or 0 if it is in none.
struct Passes {
  std::vector<std::int64_t> of_call;
  std::int64_t count = 1;
};

// Signposts and replays cut the run into parts. Those that are like its last one are its passes.
Passes marked_passes(const Flow& flow) {
  struct Part {
    std::size_t likeness = 0;  // Whatever the order in which the chips' calls are listed.
    std::size_t size = 0;
    std::int64_t pass = 0;
  };
  std::map<std::pair<std::ptrdiff_t, std::optional<std::uint64_t>>, Part> parts;
  std::vector<const Part*> part_of;
  for (std::size_t i = 0; i < flow.calls.size(); ++i) {
    const auto next = std::ranges::lower_bound(flow.signposts, flow.calls[i].report_row.value_or(0),
                                               {}, &Signpost::report_row);
    Part& part = parts[{next - flow.signposts.begin(), flow.calls[i].metal_trace_id}];
    part.likeness += flow.is_on_device(i) ? flow.origins[i].likeness : 0;
    ++part.size;
    part_of.push_back(&part);
  }
  std::size_t last = 0;
  for (const auto& [place, part] : parts) last = part.likeness == 0 ? last : part.likeness;
  Passes passes{{}, 0};
  std::size_t covered = 0;
  for (auto& [place, part] : parts) {
    if (part.likeness != last) continue;
    part.pass = ++passes.count;
    covered += part.size;
  }
  for (const Part* part : part_of) passes.of_call.push_back(part->pass);
  return 2 * covered >= flow.calls.size() ? passes : Passes{};
}

// The length of the run of calls that repeats over most of the list, up to its end, and how often.
// This is the Z-algorithm on the reversed list.
std::pair<std::size_t, std::size_t> find_period(const std::vector<std::size_t>& latest_first) {
  const std::size_t size = latest_first.size();
  std::vector<std::size_t> matched(size);
  std::pair<std::size_t, std::size_t> best{size, 1};
  for (std::size_t period = 1, left = 0, right = 0; period < size; ++period) {
    std::size_t& length = matched[period] =
        period < right ? std::min(right - period, matched[period - left]) : 0;
    while (period + length < size && latest_first[length] == latest_first[period + length])
      ++length;
    if (period + length > right) std::tie(left, right) = std::pair(period, period + length);
    const std::size_t times = 1 + (length / period);
    if (times > 1 && 2 * times * period >= size &&
        (best.second == 1 || times * period > best.first * best.second))
      best = {period, times};
  }
  return best;
}

// Calls before the first whole pass, which set it up, belong to it.
Passes repeated_passes(const Flow& flow) {
  std::map<int, std::vector<std::size_t>> by_chip;
  for (std::size_t i = flow.calls.size(); i-- > 0;) {
    if (flow.is_on_device(i)) by_chip[flow.calls[i].chip].push_back(i);
  }
  Passes passes{std::vector<std::int64_t>(flow.calls.size()), 0};
  for (const auto& [chip, calls] : by_chip) {
    std::vector<std::size_t> likenesses;
    for (const std::size_t call : calls) likenesses.push_back(flow.origins[call].likeness);
    const auto [period, times] = find_period(likenesses);
    if (passes.count != 0 && std::cmp_not_equal(times, passes.count)) return {};
    passes.count = static_cast<std::int64_t>(times);
    for (std::size_t i = 0; i < calls.size(); ++i)
      passes.of_call[calls[i]] =
          std::max<std::int64_t>(1, passes.count - static_cast<std::int64_t>(i / period));
  }
  return passes;
}

Passes find_passes(const Flow& flow) {
  const Passes marked = marked_passes(flow);
  return marked.count > 1 ? marked : repeated_passes(flow);
}

// Where the last stretch's signpost recurs, its stretches are the passes, whatever they hold.
std::optional<Stretch> nth_opened(const Flow& flow, std::int64_t number) {
  std::vector<const Signpost*> starts;
  for (const Signpost& one : std::views::reverse(flow.signposts)) {
    if (starts.empty() ? !only_closes(one) : one.name == starts[0]->name) starts.push_back(&one);
  }
  const std::int64_t count = std::ssize(starts);
  if (count < 2) return std::nullopt;
  if (number > count) throw InputError(fmt::format("the run has {} passes, not {}", count, number));
  const Signpost* start = starts[count - number];
  Stretch stretch = between(flow, start, start == &flow.signposts.back() ? nullptr : start + 1);
  stretch.text = fmt::format("pass {} of {}", number, count);
  return stretch;
}

Stretch nth_pass(const Flow& flow, const Selection& selection, std::int64_t number) {
  const Passes passes = find_passes(flow);
  Stretch stretch = everything(flow);
  if (passes.count < 2) {
    if (const std::optional<Stretch> opened = nth_opened(flow, number)) return *opened;
    stretch.counts_each_op = number > 1 || !selection.names.empty();
    if (stretch.counts_each_op)
      stretch.text = fmt::format("call {} of each op, since no pass repeats", number);
    return stretch;
  }
  if (number > passes.count)
    throw InputError(fmt::format("the run has {} passes, not {}", passes.count, number));
  for (std::size_t i = 0; i < flow.calls.size(); ++i) stretch.has[i] = passes.of_call[i] == number;
  stretch.text = fmt::format("pass {} of {}", number, passes.count);
  return stretch;
}

}  // namespace

Stretch everything(const Flow& flow) {
  return {std::vector(flow.calls.size(), true), "the whole run"};
}

Stretch find_stretch(const Flow& flow, const Selection& selection) {
  if (selection.start_signpost || selection.end_signpost) {
    if (selection.ignore_signposts)
      throw InputError("either name signposts or ignore them, not both");
    return between_named(flow, selection);
  }
  if (selection.execution) return nth_pass(flow, selection, *selection.execution);
  std::optional<Stretch> stretch =
      selection.ignore_signposts ? everything(flow) : last_opened(flow);
  if (!stretch) stretch = last_replays(flow);
  if (stretch) return *stretch;
  stretch = everything(flow);
  // A single op that is called again and again is no model's pass.
  if (const std::int64_t passes = find_passes(flow).count;
      passes > 1 && flow.is_measured && 2 * passes <= std::ssize(flow.calls))
    stretch->notes.push_back(fmt::format(
        "the same calls repeat {0} times; use --execution {0} to analyse only the last pass",
        passes));
  return *stretch;
}

}  // namespace npe::detail::graph
