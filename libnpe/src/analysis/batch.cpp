#include "analysis/batch.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>
#include <numeric>

#include "run/loaded_op.hpp"
#include "support/files.hpp"
#include "writers/timeline.hpp"

namespace npe::detail::analysis {
namespace fs = std::filesystem;
namespace {

double size_of(const Bundle& bundle) {
  double bytes = 1;
  for (const trace::OpFile& file : bundle.first->files) {
    std::error_code error;
    const std::uintmax_t size = fs::file_size(file.path, error);
    if (!error) bytes += static_cast<double>(size);
  }
  return bytes * static_cast<double>(bundle.count);
}

}  // namespace

OpError error_of(const trace::OpFiles& op, std::string_view message) {
  for (const trace::OpFile& file : op.files) {
    const std::string name = file.path.filename().string();
    if (message.starts_with(name)) return {name, std::string(message)};
  }
  const std::string name = op.files.front().path.filename().string();
  return {name, fmt::format("{}: {}", name, message)};
}

void for_each_op(const std::vector<const trace::OpFiles*>& ops, const Control& control,
                 const Task& work) {
  std::vector<Bundle> bundles;
  bundles.reserve(ops.size());
  for (const trace::OpFiles* op : ops) bundles.push_back({op});
  for_each_bundle(bundles, control, work);
}

void for_each_bundle(const std::vector<Bundle>& bundles, const Control& control, const Task& work) {
  std::vector<double> sizes(bundles.size());
  std::ranges::transform(bundles, sizes.begin(), size_of);
  // With the largest first, no thread is left with a long op at the end.
  std::vector<std::size_t> order(bundles.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return sizes[i]; });

  const double all_bytes = std::max(1.0, std::accumulate(sizes.begin(), sizes.end(), 0.0));
  std::atomic<double> bytes_done = 0;
  const auto report = [&](double /*share_of_ops*/) {
    control.report(std::min(1.0, bytes_done / all_bytes));
  };
  run_parallel(order.size(), {control.jobs, report}, [&](std::size_t turn, const Control& own) {
    double done = 0;
    const auto advance = [&](double share) {
      if (share > done) bytes_done += (share - std::exchange(done, share)) * sizes[order[turn]];
    };
    const double fair_jobs = thread_count(control.jobs) * sizes[order[turn]] / all_bytes;
    const int jobs = bundles[order[turn]].count == 1
                         ? own.jobs
                         : std::max(own.jobs, static_cast<int>(std::ceil(fair_jobs)));
    work(order[turn], {jobs, [&](double share_done) {
                         own.report();
                         advance(share_done);
                       }});
    advance(1);
  });
  report(1);
}

TimelineFolder::TimelineFolder(fs::path folder, const std::vector<trace::OpFiles>& ops,
                               const TimelineOptions& options)
    : folder_(std::move(folder)), ops_(ops), options_(options), written_(ops.size()) {
  make_folder(folder_);
  // Ops that would share a name, such as the ID0 files of two chips, are numbered.
  std::map<std::string, int> uses;
  for (const trace::OpFiles& op : ops) {
    const int use =
        ++uses[writers::timeline_stem(op.id == 0 ? "" : op.name, op.id, op.metal_trace_id)];
    suffixes_.push_back(use == 1 ? "" : fmt::format("_{}", use));
  }
}

std::string TimelineFolder::write(std::size_t index, const npe::Run& run, const Control& control) {
  const run::OpLabel& op = run.program().data().label;
  const std::string name =
      fmt::format("{}{}.npeviz{}", writers::timeline_stem(op.name, op.id, op.metal_trace_id),
                  suffixes_.at(index), options_.compress ? ".zst" : "");
  npe::write_timeline(run, folder_ / name, options_, control);
  return written_[index] = name;
}

void TimelineFolder::write_manifest() const {
  std::vector<writers::ManifestEntry> entries;
  for (std::size_t i = 0; i < ops_.size(); ++i) {
    if (written_[i].empty()) continue;
    for (const trace::OpFile& file : ops_[i].files)
      entries.push_back({file.run_host_id.value_or(0), written_[i]});
  }
  detail::writers::write_manifest(folder_, entries);
}

}  // namespace npe::detail::analysis
