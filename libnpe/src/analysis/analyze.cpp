#include "analysis/analyze.hpp"

#include "analysis/answers.hpp"
#include "analysis/batch.hpp"
#include "analysis/op_set.hpp"
#include "graph/total.hpp"
#include "ops/op.hpp"
#include "search/estimate.hpp"
#include "search/port.hpp"
#include "support/disk_cache.hpp"
#include "whatif/change.hpp"

namespace npe::detail::analysis {
namespace {

class Analyser {
 public:
  Analyser(const npe::OpSet& ops, const AnalyzeOptions& options, const Keeping& keeping)
      : ops_(ops), set_(ops.data().set), options_(options), keeping_(keeping) {
    std::ranges::for_each(options.changes, whatif::check);
    if (options.timeline_dir.empty()) return;
    std::vector<trace::OpFiles> files;
    std::ranges::transform(set_.ops, std::back_inserter(files), &graph::Node::files);
    timelines.emplace(options.timeline_dir, files,
                      TimelineOptions{.compress = options.compress_timelines});
  }

  // Rows that differ only in what changes no kernel, such as their chip, are simulated once.
  std::vector<std::vector<std::size_t>> equal_ops() const {
    std::vector<std::vector<std::size_t>> groups;
    std::map<std::pair<std::string, const void*>, std::size_t> by_content;
    for (std::size_t i = 0; i < set_.ops.size(); ++i) {
      std::size_t group = groups.size();
      if (const std::optional<npe::Op>& op = set_.ops[i].op;
          op && set_.is_report && !timelines && set_.ops[i].neighbours.empty() &&
          !options_.ops_by_file.contains(file_of(i)))
        group = by_content.try_emplace({op->data().call.content(), &changes_of(i)}, group)
                    .first->second;
      groups.resize(std::max(groups.size(), group + 1));
      groups[group].push_back(i);
    }
    return groups;
  }

  /// A result from the cache has no run.
  std::pair<OpResult, std::optional<npe::Run>> analyse(std::size_t index, const Control& control) {
    const std::optional<std::string> key = cache_key(index);
    if (auto stored = key ? load_value<OpResult>(*key) : std::nullopt)
      return {std::move(*stored), std::nullopt};
    auto [result, run] = simulated(index, control);
    if (key) {
      store_value(*key, result);
      search::remember_estimate(run);
    }
    return {std::move(result), run};
  }

  std::pair<OpResult, npe::Run> simulated(std::size_t index, const Control& control) {
    const std::vector<Change>& changes = changes_of(index);
    const bool has_details = options_.keep_transfers || keeping_.details || timelines;
    std::optional<npe::Program> loaded = ops_.data().model_for(index, changes);
    if (!loaded && keeping_.loaded.contains(index)) loaded = keeping_.loaded.at(index);
    const RunOptions loading{options_.model,
                             keeping_.baselines || (has_details && changes.empty())};
    npe::Program program =
        loaded ? *loaded : ops_.program(index, options_.replay, loading, control);
    std::vector<Warning> warnings;
    if (const auto other = options_.ops_by_file.find(file_of(index));
        other != options_.ops_by_file.end()) {
      program = run::make_program(other->second, program.data().label, program, changes);
    } else {
      for (const Change& change : changes) program = changed(program, change, warnings);
    }

    const npe::Run run = npe::simulate(program, {options_.model, has_details}, control);
    OpResult result = result_of(run, options_.most_links, control);
    result.warnings.insert(result.warnings.end(), warnings.begin(), warnings.end());
    if (options_.keep_transfers) result.transfers = transfers(run, control);
    // Ops differ so much in length that threads shared out evenly would mostly stand idle.
    const Control advising{options_.jobs == 1 ? 1 : std::max(2, control.jobs), control.on_progress};
    if (options_.findings) result.findings = npe::findings(run, true, advising);
    if (timelines) result.timeline_file = timelines->write(index, run, control);
    return {std::move(result), run};
  }

  OpResult as_result_of(std::size_t index, OpResult result) const {
    const graph::Node& node = set_.ops[index];
    if (set_.is_report) {
      run::OpLabel label = label_of(node.files);
      std::tie(result.name, result.id, result.files) = std::tie(label.name, label.id, label.files);
    }
    add_measurements(set_, node, result);
    return result;
  }

  std::optional<TimelineFolder> timelines;

 private:
  // One op that another chip cannot run must not take a whole run's answer away.
  npe::Program changed(const npe::Program& program, const Change& change,
                       std::vector<Warning>& warnings) const {
    try {
      return npe::apply(program, change);
    } catch (const InputError& error) {
      const std::optional<npe::Op> op = program.op();
      if (!op || !search::only_changes_chip(change) || set_.ops.size() == 1) throw;
      warnings.push_back(
          {"not-changed",
           fmt::format("the op cannot run on the other chip, so it keeps its original time: {}",
                       error.what())});
      return npe::apply(program, {});
    }
  }

  // Only for the figures of an op model as it stands.
  std::optional<std::string> cache_key(std::size_t index) const {
    const graph::Node& node = set_.ops[index];
    if (!node.op || !set_.is_report || !node.neighbours.empty() || !changes_of(index).empty() ||
        options_.ops_by_file.contains(file_of(index)) || options_.keep_transfers ||
        keeping_.details || timelines)
      return std::nullopt;
    std::string key =
        fmt::format("result {} {} {} {}", static_cast<int>(options_.model), options_.most_links,
                    options_.findings, search::identity_of(*node.op));
    append_bytes(node.warnings, key);
    return key;
  }

  std::string file_of(std::size_t index) const {
    return set_.ops[index].files.files.front().path.filename().string();
  }

  const std::vector<Change>& changes_of(std::size_t index) const {
    const auto own = options_.changes_by_file.find(file_of(index));
    return own == options_.changes_by_file.end() ? options_.changes : own->second;
  }

  const npe::OpSet& ops_;
  const graph::OpSet& set_;
  const AnalyzeOptions& options_;
  const Keeping& keeping_;
};

}  // namespace

std::vector<OpError> for_each_result(const npe::OpSet& ops, const AnalyzeOptions& options,
                                     const Keeping& keeping, const ResultSink& sink) {
  const std::vector<graph::Node>& nodes = ops.data().set.ops;
  Analyser analyser(ops, options, keeping);
  const auto groups = analyser.equal_ops();
  std::vector<const trace::OpFiles*> firsts;
  firsts.reserve(groups.size());
  for (const auto& group : groups) firsts.push_back(&nodes[group.front()].files);

  std::vector<std::optional<std::string>> problems(nodes.size());
  const Task analyse = [&](std::size_t turn, const Control& own) {
    const std::vector<std::size_t>& group = groups[turn];
    try {
      auto [result, run] = analyser.analyse(group.front(), own);
      for (const std::size_t equal : std::span(group).subspan(1))
        sink(equal, analyser.as_result_of(equal, result), std::nullopt, own);
      sink(group.front(), analyser.as_result_of(group.front(), std::move(result)), run, own);
    } catch (const OutputError&) {
      throw;  // A full disk is no fault of this op, and would fail the rest too.
    } catch (const Error& error) {
      for (const std::size_t index : group) problems[index] = error.what();
    } catch (const std::bad_alloc&) {
      for (const std::size_t index : group) problems[index] = "not enough memory; try fewer jobs";
    }
  };
  const Control control{options.jobs, options.on_progress};
  if (ops.data().set.is_report) {
    for_each_op(firsts, control, analyse);
  } else {
    ops.data().repeats->for_each_op(nodes, control, analyse);  // Each op is its own group.
  }
  if (analyser.timelines) analyser.timelines->write_manifest();

  std::vector<OpError> errors;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (const auto& problem = problems[i]) errors.push_back(error_of(nodes[i].files, *problem));
  }
  return errors;
}

}  // namespace npe::detail::analysis

namespace npe {

Analysis analyze(const OpSet& ops, const AnalyzeOptions& options) {
  std::vector<std::optional<OpResult>> results(ops.size());
  Analysis analysis;
  analysis.errors = detail::analysis::for_each_result(
      ops, options, {}, [&](std::size_t index, OpResult result, const auto&...) {
        results[index] = std::move(result);
      });
  std::vector<detail::graph::OpTimes> times(ops.size());
  for (std::size_t i = 0; i < ops.size(); ++i) {
    const std::optional<OpResult>& result = results[i];
    if (!result) continue;
    times[i].predicted_ns = static_cast<double>(result->predicted_cycles) / result->clock_ghz;
    const double clock_ghz = result->baseline_clock_ghz.value_or(result->clock_ghz);
    if (result->measured_cycles && !result->report_rows) {
      times[i].traced_ns = static_cast<double>(*result->measured_cycles) / clock_ghz;
      auto& by_chip = times[i].traced_ns_by_chip.emplace();
      for (const ChipResult& chip : result->chips)
        by_chip.emplace_back(chip.device,
                             static_cast<double>(chip.measured_cycles.value_or(0)) / clock_ghz);
    }
    if (const auto first = result->chips.front().first_timestamp; first && result->ran_beside)
      times[i].start_ns = static_cast<double>(*first) / clock_ghz;
  }
  detail::graph::Total total = total_of(ops.data().set, times);
  for (std::size_t i = 0; i < ops.size(); ++i) {
    if (std::optional<OpResult>& result = results[i])
      analysis.ops.emplace_back(std::move(*result)).share = total.ops[i];
  }
  if (ops.data().set.is_report) analysis.unmodelled = ops.unmodelled();
  analysis.run = std::move(total.run);
  return analysis;
}

Analysis analyze(const std::filesystem::path& path, const AnalyzeOptions& options) {
  ReadOptions reading{.saturated_bytes = options.saturated_bytes};
  if (!options.device.empty()) reading.device.emplace(options.device);
  return analyze(OpSet(path, reading, options.selection), options);
}

}  // namespace npe
