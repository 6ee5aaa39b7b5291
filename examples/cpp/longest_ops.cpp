// Prints the ops of an ops report that take most time, each with its prediction if it has a model.

#include <algorithm>
#include <exception>
#include <iomanip>
#include <iostream>
#include <npe/op_set.hpp>
#include <span>

namespace {

struct Row {
  double measured_us = 0;
  std::string name;
  std::size_t calls = 0;
  std::optional<npe::Op> op;
};

// A name comes from the file, and must not steer the terminal.
std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char one) { return one < 32 || one > 126; }, '?');
  return text;
}

std::vector<Row> rows_of(const npe::OpSet& run) {
  std::vector<Row> rows;
  for (const auto& [name, id, calls, op] : run.ops()) {
    Row& row = rows.emplace_back(Row{0, name, calls.size(), op});
    for (const std::int64_t call : calls)
      row.measured_us += run.calls()[call].kernel_ns.value_or(0) / 1000;
  }
  for (const auto& [name, report_rows, reason, kernel_ns] : run.unmodelled()) {
    const double total_us = static_cast<double>(report_rows.size()) * kernel_ns.value_or(0) / 1000;
    rows.push_back({total_us, name, report_rows.size(), std::nullopt});
  }
  return rows;
}

}  // namespace

int main(int count, char** words) try {
  if (count != 2) throw std::invalid_argument("usage: longest_ops ops_perf_results.csv");
  std::vector<Row> rows = rows_of(npe::OpSet(std::span(words, count)[1]));
  std::ranges::stable_sort(rows, std::greater(), &Row::measured_us);
  rows.resize(std::min<std::size_t>(rows.size(), 10));

  std::cout << std::fixed << std::setprecision(1);
  for (const auto& [measured_us, name, calls, op] : rows) {
    std::cout << std::setw(10) << measured_us << " us in " << calls << " x " << printable(name);
    if (op) {
      const double predicted_us = static_cast<double>(calls) * npe::estimate(*op).time_ns / 1000;
      std::cout << ", predicted " << predicted_us << " us";
    }
    std::cout << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
