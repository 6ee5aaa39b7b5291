#pragma once

#include <memory>
#include <optional>

#include "run/loaded_op.hpp"
#include "run/run.hpp"

namespace npe::detail {

inline Run view_of(const npe::Run& run) { return {run.program().data().program, run.data()}; }

/// A run with the times of its steps and transfers, over a program whose loops are written out.
class DetailedRun {
 public:
  DetailedRun(const npe::Run& run, const Control& control);
  Run view() const { return {unrolled_ ? *unrolled_ : op_.data().program, *outcome_}; }

 private:
  npe::Program op_;
  std::shared_ptr<const Outcome> outcome_;
  std::optional<Program> unrolled_;
};

/// As npe::statistics, with only the busiest links and NIUs.
OpResult result_of(const npe::Run& held, std::size_t most_links, const Control& control);

}  // namespace npe::detail
