#include "run/common_op.hpp"

#include <boost/algorithm/string/replace.hpp>

namespace npe::detail::run {
namespace {

template <class Field>
bool is_same_field(const Field& one, const Field& other) {
  return one == other;
}

bool is_same_field(const std::optional<npe::Device>& one, const std::optional<npe::Device>& other) {
  return one && other ? one->config() == other->config() : !one && !other;
}

bool is_same_change(const Change& one, const Change& other) {
  return std::apply(
      [&](const auto&... ones) {
        return std::apply(
            [&](const auto&... others) { return (is_same_field(ones, others) && ...); },
            other.fields());
      },
      one.fields());
}

}  // namespace

std::shared_ptr<LoadedOp> CommonOp::call_of(const npe::Program& common, OpLabel label,
                                            Warnings warnings, reconstruct::Evidence evidence) {
  for (Warning& warning : common.data().warnings.list()) {
    if (warnings.has(warning.code)) continue;
    for (std::size_t i = 0; i < label.files.size(); ++i)
      boost::replace_first(warning.message, op().label.files[i], label.files[i]);
    warnings.add(warning.code, [&] { return warning.message; });
  }
  auto own = std::make_shared<LoadedOp>(common.data().shared_program);
  own->evidence = std::move(evidence);
  own->label = std::move(label);
  own->warnings = std::move(warnings);
  own->changes = common.data().changes;
  own->common = common;
  own->alike_calls = shared_from_this();
  return own;
}

npe::Program CommonOp::call(OpLabel label, Warnings warnings, reconstruct::Evidence evidence) {
  return npe::Program(call_of(op_, std::move(label), std::move(warnings), std::move(evidence)));
}

npe::Program CommonOp::changed_call(const npe::Program& call, const Change& change, Apply apply) {
  const LoadedOp& before = call.data();
  std::vector<Change> changes = before.changes;
  changes.push_back(change);
  std::unique_lock held(mutex_);
  changed_.resize(std::max(changed_.size(), changes.size()));
  std::optional<npe::Program> common = changed_[changes.size() - 1];
  if (!common || !std::ranges::equal(common->data().changes, changes, is_same_change)) {
    common = apply(before.common.value_or(op_), change);
    changed_.resize(changes.size());
    changed_.back() = common;
  }
  held.unlock();

  reconstruct::Evidence evidence = before.evidence;
  evidence.note_change();
  evidence.tiles_at_work = common->data().evidence.tiles_at_work;
  const auto own = call_of(*common, before.label, before.warnings, std::move(evidence));
  own->baseline = before.baseline.value_or(call);
  return npe::Program(own);
}

}  // namespace npe::detail::run
