#include "search/stored_plans.hpp"

#include <nlohmann/json.hpp>

#include "ops/op_file.hpp"
#include "search/estimate.hpp"
#include "support/disk_cache.hpp"

namespace npe::detail::search {
namespace {

// A plan's ops are stored as op files, each with the place of its target among the run's.
struct OpCoder {
  void operator()(const std::optional<npe::Op>& op, std::string& bytes) const {
    append_bytes(op ? ops::op_document(op->data().call, op->target()).dump() : "", bytes);
    if (!op) return;
    append_bytes(op->data().has_run, bytes);
    append_bytes(std::ranges::find(targets, op->target()) - targets.begin(), bytes);
  }

  void operator()(std::optional<npe::Op>& op, std::string_view& bytes) const {
    std::string text;
    take_bytes(text, bytes);
    if (text.empty()) return;
    std::pair<bool, std::ptrdiff_t> rest;
    take_bytes(rest, bytes);
    const Json document = Json::parse(text);
    const auto made = std::make_shared<ops::DeviceOp>(ops::read_op(JsonNode(document, "")),
                                                      targets.at(rest.second), "");
    made->has_run = rest.first;
    op.emplace(made);
  }

  std::vector<npe::Target> targets;
};

// No entry of a plan changes the device.
struct PlanCoder {
  template <std::same_as<std::optional<npe::Op>> Op>
  void operator()(const Op& op, std::string& bytes) const {
    ops(op, bytes);
  }
  template <std::same_as<std::optional<npe::Op>> Op>
  void operator()(Op& op, std::string_view& bytes) const {
    ops(op, bytes);
  }
  template <std::same_as<std::optional<npe::Device>> Device>
  void operator()(const Device& /*none*/, auto& /*bytes*/) const {}

  OpCoder ops;
};

}  // namespace

RunPlan remembered_plan(const Steps& run, const PlanOptions& options,
                        const std::function<RunPlan()>& search) {
  PlanCoder coder;
  std::string key =
      fmt::format("plan {} {} {} {} ", options.lower_precision, options.reserved_l1_bytes,
                  options.most_ops.value_or(0), static_cast<int>(options.model));
  std::map<const ops::DeviceOp*, std::string> digests;
  append_bytes(run, key, [&](const std::same_as<npe::Op> auto& op, std::string& bytes) {
    std::string& digest = digests[&op.data()];
    if (digest.empty()) {
      digest = digest_of(identity_of(op));
      std::vector<npe::Target>& targets = coder.ops.targets;
      if (std::ranges::count(targets, op.target()) == 0) targets.push_back(op.target());
    }
    bytes += digest;
  });
  if (std::optional<RunPlan> stored = load_value<RunPlan>(key, coder)) return std::move(*stored);
  RunPlan plan = search();
  store_value(key, plan, coder);
  return plan;
}

}  // namespace npe::detail::search
