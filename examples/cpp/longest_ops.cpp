// Prints the ops of an ops report that take most time, each with its prediction if it has a model.

#include <algorithm>
#include <exception>
#include <iomanip>
#include <iostream>
#include <npe/analyze.hpp>
#include <span>

namespace {

struct Row {
  npe::OpFacts facts;
  npe::RunShare share;
  std::optional<double> predicted_ns;  // Of one call.
};

// A name comes from the file, and must not steer the terminal.
std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char one) { return one < 32 || one > 126; }, '?');
  return text;
}

std::vector<Row> rows_of(const npe::Analysis& analysis) {
  std::vector<Row> rows;
  for (const npe::OpResult& op : analysis.ops) {
    if (op.facts && op.share)
      rows.push_back(
          {*op.facts, *op.share, static_cast<double>(op.predicted_cycles) / op.clock_ghz});
  }
  for (const npe::UnmodelledOp& op :
       analysis.unmodelled.value_or(std::vector<npe::UnmodelledOp>())) {
    if (op.facts && op.share) rows.push_back({*op.facts, *op.share, std::nullopt});
  }
  return rows;
}

}  // namespace

int main(int count, char** words) try {
  if (count != 2) throw std::invalid_argument("usage: longest_ops ops_perf_results.csv");
  const npe::Analysis analysis = npe::analyze(npe::OpSet(std::span(words, count)[1]));
  std::vector<Row> rows = rows_of(analysis);
  std::ranges::stable_sort(rows, std::greater(),
                           [](const Row& row) { return row.share.measured_ns; });
  rows.resize(std::min<std::size_t>(rows.size(), 10));

  std::cout << std::fixed << std::setprecision(1);
  if (const auto& run = analysis.run)
    std::cout << printable(run->taken) << ": " << run->measured_ns.value_or(0) / 1000 << " us\n";
  for (const auto& [facts, share, predicted_ns] : rows) {
    std::cout << std::setw(10) << share.measured_ns.value_or(0) / 1000 << " us in " << share.calls
              << " x " << printable(facts.title);
    if (predicted_ns) std::cout << ", predicted " << share.weight * *predicted_ns / 1000 << " us";
    std::cout << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
