#pragma once

#include <memory>
#include <mutex>

#include "run/loaded_op.hpp"

namespace npe::detail::run {

/// The op that was reconstructed from several alike calls. Each of them is a Program of its own,
/// but none is simulated, changed or advised on apart from the rest. Safe to share between threads.
class CommonOp : public std::enable_shared_from_this<CommonOp> {
 public:
  CommonOp(npe::Program op, std::int64_t calls) : op_(std::move(op)), calls_(calls) {}

  const LoadedOp& op() const { return op_.data(); }
  std::int64_t calls() const { return calls_; }

  /// One of the calls. `warnings` are those of its own trace.
  npe::Program call(OpLabel label, Warnings warnings, reconstruct::Evidence evidence);

  using Apply = npe::Program (*)(const npe::Program&, const Change&);
  /// One of the calls after a further change, which `apply` makes to any other program.
  npe::Program changed_call(const npe::Program& call, const Change& change, Apply apply);

 private:
  std::shared_ptr<LoadedOp> call_of(const npe::Program& common, OpLabel label, Warnings warnings,
                                    reconstruct::Evidence evidence);

  npe::Program op_;
  std::int64_t calls_;
  std::mutex mutex_;
  // After the first change, the second and so on, of the list that was last asked for.
  std::vector<std::optional<npe::Program>> changed_;
};

}  // namespace npe::detail::run
