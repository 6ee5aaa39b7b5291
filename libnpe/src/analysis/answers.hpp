#pragma once

#include <memory>
#include <optional>

#include "run/loaded_op.hpp"
#include "run/run.hpp"

namespace npe::detail::analysis {

inline run::Run view_of(const npe::Run& run) {
  const run::LoadedOp& op = run.program().data();
  return {op.program, op.evidence, run.data(), op.sample_runs(run.data().model, {})};
}

/// A run with the times of its steps and transfers, over a program whose loops are written out.
/// Of a long ttnn op, it is the first sample's.
class DetailedRun {
 public:
  DetailedRun(const npe::Run& run, const Control& control);
  run::Run view() const {
    return {unrolled_ ? *unrolled_ : op_.data().program, op_.data().evidence, *outcome_};
  }

 private:
  npe::Program op_;
  std::shared_ptr<const engine::Outcome> outcome_;
  std::optional<program::Program> unrolled_;
};

/// As npe::findings, with advice. Those of an op model are kept in the cache on disk.
Findings findings_of(const npe::Program& program, Model model, const Control& control);

/// As npe::statistics, with only the busiest links and NIUs.
OpResult result_of(const npe::Run& held, std::size_t most_links, const Control& control);

}  // namespace npe::detail::analysis
