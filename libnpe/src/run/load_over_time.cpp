#include "run/load_over_time.hpp"

#include <algorithm>
#include <numeric>

namespace npe::detail {
namespace {

constexpr Cycle kMostPeakWindows = 1 << 18;

struct Stay {
  double cycles;
  double demand_pct;
  double util_pct;
};

Stay stay_of(const TransferRecord& record) {
  const auto idle = static_cast<double>(std::max<Cycle>(1, record.idle_stream_cycles));
  const double cycles = std::max(
      idle, static_cast<double>(record.data_end - record.flight_cycles - record.data_start));
  const auto flits = static_cast<double>(record.flits);
  return {cycles, 100 * flits / idle, 100 * flits / cycles};
}

// A sum of constant rates over intervals, averaged within equal windows.
class Series {
 public:
  explicit Series(std::size_t windows) : changes_(windows + 2) {}

  void add(double first_window, double last_window, double rate) {
    change(first_window, rate);
    change(last_window, -rate);
  }

  double peak() const {
    double level = 0;
    double highest = 0;
    for (const double change : changes_) highest = std::max(highest, level += change);
    return highest;
  }

 private:
  void change(double at, double rate) {
    const auto window = std::min(static_cast<std::size_t>(at), changes_.size() - 2);
    const double before = at - static_cast<double>(window);
    changes_[window] += rate * (1 - before);
    changes_[window + 1] += rate * before;
  }

  std::vector<double> changes_;
};

PeakLoad peak_load(const Run& run, std::uint32_t chip, Cycle window_cycles) {
  const auto windows = static_cast<std::size_t>(run.outcome.end / window_cycles) + 1;
  const auto window = static_cast<double>(window_cycles);
  const double links = links_per_noc(run.device());
  Series demand(windows);
  Series util(windows);
  Series niu(windows);
  std::array by_noc{Series(windows), Series(windows)};
  for (const TransferRecord& record : run.outcome.transfers) {
    const auto& path = run.outcome.flow_links[record.flow];
    if (run.device().chip_index(tile_of(path.front())) != chip) continue;
    const Stay stay = stay_of(record);
    const double from = static_cast<double>(record.data_start) / window;
    const double to = from + (stay.cycles / window);
    const auto ports = static_cast<double>(std::ranges::count_if(path, is_niu));
    const double hops = static_cast<double>(path.size()) - ports;
    demand.add(from, to, stay.demand_pct * hops / (2 * links));
    util.add(from, to, stay.util_pct * hops / (2 * links));
    niu.add(from, to, stay.demand_pct * ports / (4.0 * run.device().tile_count()));
    by_noc[index_of(noc_of(path.front()))].add(from, to, stay.demand_pct * hops / links);
  }
  return {demand.peak(), util.peak(), niu.peak(), {by_noc[0].peak(), by_noc[1].peak()}};
}

}  // namespace

LoadOverTime::LoadOverTime(const Run& run, Cycle window_cycles)
    : run_(run),
      window_cycles_(window_cycles),
      by_start_(run.outcome.transfers.size()),
      loads_(run.outcome.links.size()) {
  std::iota(by_start_.begin(), by_start_.end(), 0);
  std::ranges::stable_sort(by_start_, {},
                           [&](std::uint32_t i) { return run.outcome.transfers[i].data_start; });
}

void LoadOverTime::move_to(std::int64_t window) {
  const auto& records = run_.outcome.transfers;
  const Cycle start = window * window_cycles_;
  for (; started_ < by_start_.size() &&
         records[by_start_[started_]].data_start < start + window_cycles_;
       ++started_) {
    active_.push_back(by_start_[started_]);
  }
  std::erase_if(active_, [&](std::uint32_t i) { return records[i].data_end <= start; });
  for (const LinkId link : loaded_) loads_[link] = {};
  loaded_.clear();
  for (const std::uint32_t i : active_) add(records[i], static_cast<double>(start));
}

void LoadOverTime::add(const TransferRecord& record, double window_start) {
  const auto& path = run_.outcome.flow_links[record.flow];
  const Stay stay = stay_of(record);
  const bool is_multicast = run_.step_of(record).kind == StepKind::multicast;
  const auto window = static_cast<double>(window_cycles_);
  // The data reaches each link a little later than the one before.
  const double lag = static_cast<double>(record.flight_cycles) / static_cast<double>(path.size());
  double from = static_cast<double>(record.data_start) - window_start;
  for (const LinkId link : path) {
    const double share = (std::min(from + stay.cycles, window) - std::max(from, 0.0)) / window;
    from += lag;
    if (share <= 0) continue;
    LinkLoad& load = loads_[link];
    if (load.demand_pct == 0) loaded_.push_back(link);
    load.demand_pct += share * stay.demand_pct;
    load.util_pct = std::min(100.0, load.util_pct + (share * stay.util_pct));
    if (is_multicast) load.multicast_util_pct += share * stay.util_pct;
  }
}

std::vector<PeakLoad> peak_loads(const Run& run, Cycle window_cycles) {
  window_cycles = std::max(window_cycles, (run.outcome.end / kMostPeakWindows) + 1);
  std::vector<PeakLoad> peaks;
  peaks.reserve(run.program.chips.size());
  for (std::uint32_t chip = 0; chip < run.program.chips.size(); ++chip) {
    peaks.push_back(peak_load(run, chip, window_cycles));
  }
  return peaks;
}

}  // namespace npe::detail
