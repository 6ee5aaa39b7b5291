#include "run/load_over_time.hpp"

#include <algorithm>
#include <numeric>

namespace npe::detail::run {
namespace {

struct Stay {
  double cycles;
  double demand_pct;
  double util_pct;
};

Stay stay_of(const engine::TransferRecord& record) {
  const auto idle = static_cast<double>(std::max<Cycle>(1, record.idle_stream_cycles));
  const double cycles = std::max(
      idle, static_cast<double>(record.data_end - record.flight_cycles - record.data_start));
  const auto flits = static_cast<double>(record.flits);
  return {cycles, 100 * flits / idle, 100 * flits / cycles};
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
  for (const device::LinkId link : loaded_) loads_[link] = {};
  loaded_.clear();
  for (const std::uint32_t i : active_) add(records[i], static_cast<double>(start));
}

void LoadOverTime::add(const engine::TransferRecord& record, double window_start) {
  const auto& path = run_.outcome.flow_links[record.flow];
  const Stay stay = stay_of(record);
  const bool is_multicast = run_.transfer_of(record).kind == TransferKind::multicast;
  const auto window = static_cast<double>(window_cycles_);
  // The data reaches each link a little later than the one before.
  const double lag = static_cast<double>(record.flight_cycles) / static_cast<double>(path.size());
  double from = static_cast<double>(record.data_start) - window_start;
  for (const device::LinkId link : path) {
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

}  // namespace npe::detail::run
