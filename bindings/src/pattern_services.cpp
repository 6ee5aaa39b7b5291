#include <atomic>

#include "analysis/op.hpp"
#include "calibration/calibrate.hpp"
#include "calibration/measure.hpp"
#include "request.hpp"
#include "services.hpp"
#include "support/parallel.hpp"

namespace npe::bindings {
namespace {

using detail::Json;

detail::KernelCosts kernel_costs(const Request& request) {
  return detail::parse_kernel_costs(request->at("kernel_costs").text(), "kernel costs");
}

double mean_latency_cycles(const std::vector<TransferResult>& transfers) {
  double sum = 0;
  for (const TransferResult& transfer : transfers)
    sum += static_cast<double>(transfer.end - transfer.start);
  return sum / static_cast<double>(transfers.size());
}

}  // namespace

// `want` is "flits" (nothing is simulated), "figures", or "results" (with all statistics).
Reply run_patterns(std::string_view text, const Paths& paths, const Progress& progress) {
  const Request request(text);
  const std::size_t want = request->at("want").choice({"flits", "figures", "results"});
  const Model model = request.model();
  detail::KernelCosts costs = kernel_costs(request);
  detail::Device device = detail::load_device(paths.at(0));
  if (request.flag("as_measured")) {
    device = detail::as_measured(device, costs);
  } else {
    costs.full_grid = {};
  }
  std::vector<detail::PatternSpec> specs;
  for (const auto& node : request->at("specs").items())
    specs.push_back(detail::read_pattern_spec(node));

  std::vector<Json> rows(specs.size());
  Analysis analysis;
  analysis.ops.resize(want == 2 ? specs.size() : 0);
  std::atomic<double> done = 0;
  const auto task = [&](std::size_t i, const std::stop_token& stop) {
    if (want == 0) {
      rows[i] = detail::flit_count(specs[i], device, costs);
      return;
    }
    const auto check = [&](Cycle /*now*/) { detail::check_stop(stop); };
    const detail::Benchmark benchmark = detail::build_benchmark(specs[i], device, costs);
    const auto report = [&](const detail::Outcome& outcome) {
      const detail::BenchFigures figures = detail::figures_of(benchmark, outcome);
      rows[i] = {{"cycles", figures.cycles}, {"bytes_per_cycle", figures.bytes_per_cycle}};
    };
    if (want == 1) {
      report(detail::simulate(benchmark.program, benchmark.system.device,
                              {.model = model, .on_progress = check}));
    } else {
      OpResult& op = analysis.ops[i];
      detail::EvaluateOptions options;
      options.model = model;
      options.keep_transfers = true;
      options.on_progress = check;
      options.on_outcome = report;
      op = detail::evaluate(
               detail::written_op(benchmark.system, benchmark.program, specs[i].pattern), options)
               .result;
      rows[i]["latency_cycles"] = mean_latency_cycles(std::exchange(op.transfers, {}));
    }
    done += 1.0 / static_cast<double>(specs.size());
  };
  detail::run_parallel(specs.size(), request.jobs(), task, [&] { progress(done); });
  return {to_json(analysis, SIZE_MAX), dump(rows), {}};
}

Reply calibrate(std::string_view text, const Paths& paths, const Progress& progress) {
  const Request request(text);
  detail::CalibrationJob job{.device = detail::load_device(paths.at(0)),
                             .costs = kernel_costs(request),
                             .rows = {},
                             .traces = {paths.begin() + 1, paths.end()},
                             .fit_device = request.flag("fit_device"),
                             .rounds = static_cast<int>(request.count("rounds")),
                             .jobs = request.jobs(),
                             .on_progress = progress};
  for (const auto& row : request->at("rows").items()) {
    job.rows.push_back(
        {detail::read_pattern_spec(row.at("spec")), row.at("cycles").number(1, 1e15)});
  }
  const detail::Calibration fit = detail::calibrate(job);
  return {"", dump({{"device", fit.device}, {"costs", fit.costs}}), {}};
}

}  // namespace npe::bindings
