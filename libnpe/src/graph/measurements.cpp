#include <cmath>
#include <numeric>

#include "graph/op_set.hpp"
#include "support/arithmetic.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::graph {
namespace {

using threshold::kFarFromModelRatio;

std::optional<double> middle_of(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::optional<double> mean_of(const std::vector<double>& values) {
  if (values.empty()) return std::nullopt;
  return std::reduce(values.begin(), values.end()) / as_real(std::ssize(values));
}

std::optional<double> longest_of(const std::vector<double>& values) {
  return values.empty() ? std::nullopt : std::optional(std::ranges::max(values));
}

std::vector<std::int64_t> rows_of(const OpSet& set, const Node& node) {
  std::vector<std::int64_t> rows;
  for (const std::int64_t call : node.calls) {
    if (const auto row = set.flow->calls[call].report_row) rows.push_back(*row);
  }
  return rows;
}

// A share above the peak only shows that the op moves less than its tensors hold.
std::optional<OpFacts> facts_of(const Node& node, std::optional<double> time_ns,
                                std::optional<double> dram_bytes) {
  std::optional<OpFacts> facts = node.facts;
  if (!facts || !time_ns || *time_ns <= 0) return facts;
  const auto percent = [&](double least_ns) {
    return least_ns <= *time_ns ? std::optional(std::round(1e4 * least_ns / *time_ns) / 100)
                                : std::nullopt;
  };
  if (dram_bytes && node.dram_bytes_per_ns > 0)
    facts->dram_pct = percent(*dram_bytes / node.dram_bytes_per_ns);
  if (node.math_ns) facts->math_pct = percent(*node.math_ns);
  return facts;
}

void compare_with_model(const std::vector<double>& times_ns, double ratio, OpResult& result) {
  const auto [shortest, longest] = std::ranges::minmax(times_ns);
  if (longest < threshold::kShortestJudgedNs) return;
  if (longest > kFarFromModelRatio * kFarFromModelRatio * shortest) {
    result.warnings.push_back(
        {"rows-differ",
         fmt::format("rows with the same shapes and attributes took from {} to {} ns. The profiler "
                     "may have repeated a cached program's first shapes, so the prediction is "
                     "compared only with the rows that took about as long as the first",
                     fmt::group_digits(std::llround(shortest)),
                     fmt::group_digits(std::llround(longest)))});
  }
  if (ratio > kFarFromModelRatio) {
    result.warnings.push_back(
        {"slower-than-model",
         fmt::format("the op took {:.1f} times its predicted time, so it gets no verdict. It may "
                     "wait for another chip, or run a slower kernel than the modelled one. Capture "
                     "its NoC trace to see why",
                     ratio)});
  }
  if (ratio < 1 / kFarFromModelRatio) {
    result.warnings.push_back(
        {"prediction-far-off",
         fmt::format("the op took only {:.2f} of its predicted time, so it runs other kernels than "
                     "the modelled ones, and gets no verdict. Check --device and --ttnn-release",
                     ratio)});
  }
}

}  // namespace

std::vector<double> OpSet::measured(const Node& node, std::optional<double> Call::* field) const {
  std::vector<double> values;
  for (const std::int64_t call : node.calls) {
    if (const std::optional<double> value = flow->calls[call].*field) values.push_back(*value);
  }
  return values;
}

UnmodelledOp unmodelled_op(const OpSet& set, const Node& node) {
  const std::optional<double> kernel_ns = mean_of(set.measured(node, &Call::kernel_ns));
  return {node.files.name,
          rows_of(set, node),
          node.reason,
          kernel_ns,
          facts_of(node, kernel_ns, node.dram_bytes),
          std::nullopt,
          node.floor_ns};
}

std::optional<double> trusted_ns(const OpSet& set, const Node& node) {
  std::vector<double> times = set.measured(node, &Call::kernel_ns);
  const double first = times.empty() ? 0 : times.front();
  std::erase_if(times, [&](double time) {
    return time < first / kFarFromModelRatio || time > first * kFarFromModelRatio;
  });
  return middle_of(std::move(times));
}

void add_measurements(const OpSet& set, const Node& node, OpResult& result) {
  const std::vector<double> times = set.measured(node, &Call::kernel_ns);
  const std::vector<double> host_times = set.measured(node, &Call::host_ns);
  result.warnings.insert(result.warnings.end(), node.warnings.begin(), node.warnings.end());
  const auto is_warned_of = [&](std::string_view code) {
    return std::ranges::count(node.warnings, code, &Warning::code) > 0;
  };
  if (!set.is_report) {
    if (!rows_of(set, node).empty() && !is_warned_of("report-unreadable"))
      result.report = {longest_of(times), longest_of(host_times)};
    return;
  }
  const std::optional<double> kernel_ns = trusted_ns(set, node);
  const auto all_rows_ns =
      times.empty() ? std::nullopt : std::optional(std::reduce(times.begin(), times.end()));
  const double model_ns = as_real(result.predicted_cycles) / result.clock_ghz;
  const auto dram_bytes =
      result.chips.empty() ? node.dram_bytes : as_real(result.chips[0].dram_bytes);
  // The facts are those of the rows, so a changed op has no share of the peaks among them.
  result.facts = result.baseline_cycles == std::nullopt
                     ? facts_of(node, kernel_ns.value_or(model_ns), dram_bytes)
                     : node.facts;
  result.report_rows = rows_of(set, node);
  result.report = {kernel_ns, middle_of(host_times), all_rows_ns};
  if (!kernel_ns || *kernel_ns == 0) return;
  const double cycles = *kernel_ns * result.baseline_clock_ghz.value_or(result.clock_ghz);
  result.measured_cycles = std::llrint(cycles);
  if (!is_warned_of("device-mismatch"))
    compare_with_model(
        times, cycles / as_real(result.baseline_cycles.value_or(result.predicted_cycles)), result);
}

}  // namespace npe::detail::graph
