#include "analysis/batch.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <numeric>
#include <variant>

#include "support/files.hpp"
#include "support/parallel.hpp"

namespace npe::detail {
namespace fs = std::filesystem;
namespace {

// Of an op's progress; simulating is the rest.
constexpr double kReadingShare = 0.25;

double size_of(const OpFiles& op) {
  double bytes = 1;
  for (const OpFile& file : op.files) {
    std::error_code error;
    const std::uintmax_t size = fs::file_size(file.path, error);
    if (!error) bytes += static_cast<double>(size);
  }
  return bytes;
}

// Messages begin with the file that they are about, where they know it.
OpError error_of(const OpFiles& op, std::string_view message) {
  for (const OpFile& file : op.files) {
    const std::string name = file.path.filename().string();
    if (message.starts_with(name)) return {name, std::string(message)};
  }
  const std::string name = op.files.front().path.filename().string();
  return {name, fmt::format("{}: {}", name, message)};
}

// Ops that would share a timeline's name, such as the ID0 files of two chips, are numbered.
std::vector<std::string> name_suffixes(const std::vector<OpFiles>& ops) {
  std::map<std::string, int> uses;
  std::vector<std::string> suffixes;
  for (const OpFiles& op : ops) {
    const int use = ++uses[timeline_stem(op.id == 0 ? "" : op.name, op.id, op.metal_trace_id)];
    suffixes.push_back(use == 1 ? "" : fmt::format("_{}", use));
  }
  return suffixes;
}

class BatchRunner {
 public:
  BatchRunner(const RunFolder& run, const BatchOptions& options)
      : ops_(run.ops),
        options_(options),
        chooser_(run.folder, options.common.device),
        results_(ops_.size()),
        shares_done_(ops_.size()),
        suffixes_(name_suffixes(ops_)) {
    for (const OpFiles& op : ops_) sizes_.push_back(size_of(op));
  }

  Batch run() {
    const AnalyzeOptions& common = options_.common;
    if (!common.timeline_dir.empty()) make_folder(common.timeline_dir);
    // The largest go first, so that no thread is left with a long op at the end.
    std::vector<std::size_t> order(ops_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return sizes_[i]; });
    run_parallel(
        order.size(), common.jobs,
        [&](std::size_t turn, const std::stop_token& stop) { attempt(order[turn], stop); },
        [&] { report_progress(); });
    report_progress();

    Batch batch;
    std::vector<ManifestEntry> manifest;
    for (std::size_t i = 0; i < ops_.size(); ++i) {
      if (auto* error = std::get_if<OpError>(&results_[i])) {
        batch.errors.push_back(std::move(*error));
        continue;
      }
      batch.ops.push_back(std::move(std::get<Evaluation>(results_[i])));
      for (const OpFile& file : ops_[i].files) {
        manifest.push_back(
            {file.run_host_id.value_or(0), batch.ops.back().result.timeline_file.value_or("")});
      }
    }
    if (!common.timeline_dir.empty()) write_manifest(common.timeline_dir, manifest);
    return batch;
  }

 private:
  void attempt(std::size_t index, const std::stop_token& stop) {
    try {
      results_[index] = analyze(index, stop);
    } catch (const OutputError&) {
      throw;  // A full disk is no fault of this op, and would fail the rest too.
    } catch (const Error& error) {
      results_[index] = error_of(ops_[index], error.what());
    } catch (const std::bad_alloc&) {
      results_[index] = error_of(ops_[index], "not enough memory; try fewer jobs");
    }
    shares_done_[index] = 1;
  }

  Evaluation analyze(std::size_t index, const std::stop_token& stop) {
    const AnalyzeOptions& common = options_.common;
    AnalyzeOptions loading = common;
    loading.jobs = std::max(1, thread_count(common.jobs) / static_cast<int>(ops_.size()));
    LoadedOp op = load_op(ops_[index], chooser_, loading, stop, options_.extras.page_detail);
    const auto expected = static_cast<double>(op.program.measured_cycles.value_or(kMaxCycles) + 1);
    EvaluateOptions options;
    options.model = common.model;
    options.keep_transfers = common.keep_transfers;
    // Ops differ so much in length that threads shared out evenly would mostly stand idle.
    options.jobs = std::max(2, thread_count(common.jobs) / static_cast<int>(ops_.size()));
    if (common.jobs == 1) options.jobs = 1;
    options.extras = options_.extras;
    options.extras.findings = common.findings;
    if (!options_.chrome_dir.empty()) {
      options.chrome_file = options_.chrome_dir / std::to_string(index);
      options.chrome_start_ns = options_.chrome_starts_ns.at(index);
    }
    options.on_progress = [&](Cycle now) {
      check_stop(stop);
      const double simulated = std::min(1.0, static_cast<double>(now) / expected);
      const double share = kReadingShare + ((1 - kReadingShare) * simulated);
      if (share > shares_done_[index]) shares_done_[index].store(share, std::memory_order_relaxed);
    };
    if (!common.timeline_dir.empty()) {
      options.extras.timeline.compress = common.compress_timelines;
      options.timeline_file =
          common.timeline_dir /
          fmt::format("{}{}.npeviz{}",
                      timeline_stem(op.result.name, op.result.id, op.result.metal_trace_id),
                      suffixes_[index], common.compress_timelines ? ".zst" : "");
    }
    return evaluate(std::move(op), options);
  }

  void report_progress() const {
    if (!options_.common.on_progress || ops_.empty()) return;
    const double done = std::inner_product(sizes_.begin(), sizes_.end(), shares_done_.begin(), 0.0);
    options_.common.on_progress(done / std::accumulate(sizes_.begin(), sizes_.end(), 0.0));
  }

  const std::vector<OpFiles>& ops_;
  const BatchOptions& options_;
  SystemChooser chooser_;
  std::vector<std::variant<OpError, Evaluation>> results_;
  std::vector<std::atomic<double>> shares_done_;
  std::vector<std::string> suffixes_;
  std::vector<double> sizes_;
};

}  // namespace

Batch analyze_ops(const RunFolder& run, const BatchOptions& options) {
  return BatchRunner(run, options).run();
}

Analysis results_of(Batch batch) {
  Analysis analysis{{}, std::move(batch.errors)};
  for (Evaluation& op : batch.ops) analysis.ops.push_back(std::move(op.result));
  return analysis;
}

}  // namespace npe::detail

npe::Analysis npe::analyze(const std::filesystem::path& path, const AnalyzeOptions& options) {
  return detail::results_of(detail::analyze_ops(detail::find_ops(path), {options, {}, {}, {}}));
}
