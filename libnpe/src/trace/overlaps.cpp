#include "trace/overlaps.hpp"

#include <set>

#include "support/thresholds.hpp"
#include "trace/clocks.hpp"
#include "trace/file_ends.hpp"

namespace npe::detail::trace {
namespace {

struct RecordMark {
  Cycle time = 0;
  Coord core;
};

// The first and the last record of a file. The op ran at least between them, on at least their
// cores.
struct Glimpse {
  int chip = 0;
  RecordMark first;
  RecordMark last;
  std::size_t op = 0;

  // Files list core after core, so others may have started earlier or ended later.
  Cycle earliest() const { return first.time - (last.time - first.time); }
  Cycle latest() const { return last.time + (last.time - first.time); }
  bool shares_core_with(const Glimpse& other) const {
    return first.core == other.first.core || first.core == other.last.core ||
           last.core == other.first.core || last.core == other.last.core;
  }
};

// After the first or the last `key` in the text; 0 if there is none.
template <class Number>
Number number_after(std::string_view text, std::string_view key, bool takes_last) {
  const std::size_t at = takes_last ? text.rfind(key) : text.find(key);
  return at == std::string_view::npos ? 0 : number_at<Number>(text, at + key.size());
}

std::optional<Glimpse> glimpse_of(const OpFile& file, std::size_t op) {
  constexpr std::streamsize kBytes = 2048;
  constexpr Cycle kLatestTime = INT64_MAX / 4;
  const std::optional<FileEnds> ends = read_ends(file.path, kBytes);
  if (!ends) return std::nullopt;
  const auto mark_at = [&](bool end) {
    const std::string& text = end ? ends->tail : ends->head;
    return RecordMark{
        number_after<Cycle>(text, "\"timestamp\"", end),
        {number_after<int>(text, "\"sx\"", end), number_after<int>(text, "\"sy\"", end)}};
  };
  Glimpse glimpse{file.chip.value_or(0), mark_at(false), mark_at(true), op};
  if (glimpse.last.time < glimpse.first.time) std::swap(glimpse.first, glimpse.last);
  if (glimpse.first.time <= 0 || glimpse.last.time > kLatestTime) return std::nullopt;
  return glimpse;
}

}  // namespace

std::vector<std::vector<std::size_t>> find_possible_overlaps(std::span<const OpFiles* const> ops) {
  std::vector<Glimpse> glimpses;
  for (std::size_t op = 0; ops.size() > 1 && op < ops.size(); ++op) {
    if (ops[op]->id.value_or(0) == 0) continue;
    for (const OpFile& file : ops[op]->files) {
      if (const auto glimpse = glimpse_of(file, op)) glimpses.push_back(*glimpse);
    }
  }
  std::ranges::stable_sort(glimpses, {},
                           [](const Glimpse& one) { return std::pair(one.chip, one.earliest()); });
  std::vector<std::set<std::size_t>> near(ops.size());
  // A core runs one program at a time, so ops that seem to share one have times of different runs.
  std::vector<bool> is_doubtful(ops.size());
  std::vector<Glimpse> running;
  for (const Glimpse& own : glimpses) {
    std::erase_if(running, [&](const Glimpse& one) {
      return one.chip != own.chip || one.latest() < own.earliest();
    });
    for (const Glimpse& other : running) {
      if (!own.shares_core_with(other)) {
        near[own.op].insert(other.op);
        near[other.op].insert(own.op);
      } else if (own.first.time < other.last.time && other.first.time < own.last.time) {
        is_doubtful[own.op] = is_doubtful[other.op] = true;
      }
    }
    running.push_back(own);
    if (running.size() > threshold::kMostNeighbours)
      running.erase(std::ranges::min_element(running, {}, &Glimpse::latest));
  }
  std::vector<std::vector<std::size_t>> found(ops.size());
  for (std::size_t op = 0; op < ops.size(); ++op) {
    std::ranges::copy_if(near[op], std::back_inserter(found[op]), [&](std::size_t other) {
      return !is_doubtful[op] && !is_doubtful[other];
    });
  }
  return found;
}

std::optional<Cycle> start_beside(const Trace& own, const Trace& other) {
  std::set<std::pair<int, Coord>> cores;
  for (const Stream& stream : own.streams) cores.insert({stream.chip, stream.core});
  for (const Stream& stream : other.streams) {
    if (cores.contains({stream.chip, stream.core})) return std::nullopt;
  }
  const std::map<int, Span> other_spans = chip_spans(other);
  for (const auto& [chip, span] : chip_spans(own)) {
    if (!other_spans.contains(chip)) continue;
    const Span theirs = other_spans.at(chip);
    const Cycle start = (other.first_timestamps.at(chip) - theirs.first) -
                        (own.first_timestamps.at(chip) - span.first);
    if (start + theirs.first < span.last && span.first < start + theirs.last) return start;
  }
  return std::nullopt;
}

}  // namespace npe::detail::trace
