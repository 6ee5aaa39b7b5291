#include "search/port.hpp"

#include "ops/change.hpp"
#include "search/timings.hpp"
#include "support/fields.hpp"
#include "support/parallel.hpp"

namespace npe::detail::search {
namespace {

constexpr std::size_t kTunedContenders = 6;

std::optional<npe::Op> tried(const npe::Op& op, const Change& change) {
  try {
    return ops::changed_op(op, change);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

bool has_shards(const ops::DeviceOp& op) {
  return op.output().is_sharded() || std::ranges::any_of(op.inputs, &TensorSpec::is_sharded);
}

bool has_same_kinds(const ops::DeviceOp& left, const ops::DeviceOp& right) {
  const auto is_same = [](const TensorSpec& one, const TensorSpec& other) {
    return one.memory.is_l1 == other.memory.is_l1 && one.memory.sharding == other.memory.sharding;
  };
  return left.function == right.function &&
         std::ranges::equal(left.inputs, right.inputs, is_same) &&
         is_same(left.output(), right.output());
}

bool is_matmul(const ops::DeviceOp& op) { return op.attributes->signature().family == "matmul"; }

// A report or a graph shows a matmul's config even where ttnn chose it.
Change with_ttnns_config(const ops::DeviceOp& op, Change change) {
  change.config_kind = "auto";
  change.fidelity = name_of(op.fidelity);
  return change;
}

bool has_ttnns_config(const npe::Op& op) {
  const std::optional<npe::Op> usual = tried(op, with_ttnns_config(op.data(), {}));
  return usual && usual->json() == op.json();
}

// With its shards and its config left open. ttnn need not take it so.
npe::Op opened(const ops::DeviceOp& op, const npe::Target& target, const Change& change) {
  ops::Op call = op.call;
  const auto open = [](MemoryConfig& memory) { memory = {memory.is_l1, memory.sharding}; };
  for (kernels::Input& input : call.inputs) open(input.memory);
  for (ops::OutputChoice& output : call.outputs) {
    if (output.memory) open(*output.memory);
  }
  call.settings.compute_grid.reset();
  call.settings.fidelity = op.fidelity;
  const std::shared_ptr<ops::Attributes> attributes = call.attributes->copy();
  attributes->change(is_matmul(op) ? with_ttnns_config(op, change) : change, op, call);
  call.attributes = attributes;
  return npe::Op(std::make_shared<const ops::DeviceOp>(std::move(call), target, op.origin));
}

std::vector<npe::Op> tuned_contenders(const ops::DeviceOp& op, const npe::Target& target,
                                      const Change& change) {
  Timings timings(nullptr);
  std::vector<const Timing*> found;
  try {
    const npe::Op base = opened(op, target, change);
    for (const ops::Candidate& candidate :
         base.data().attributes->candidates(base.data(), {.lays_out_weights = true})) {
      const Timing* timing = timings.guessed(base, candidate, true);
      if (timing && timing->op && has_same_kinds(op, timing->op->data())) found.push_back(timing);
    }
  } catch (const InputError&) {
    return {};  // Its shards are bound to its arguments.
  }
  std::ranges::stable_sort(found, {}, &Timing::guess_ns);
  std::vector<npe::Op> contenders;
  std::set<std::string> families;
  for (const Timing* timing : found) {
    if (timing->op && contenders.size() < kTunedContenders &&
        families.insert(timing->family).second)
      contenders.push_back(*timing->op);
  }
  return contenders;
}

bool runs(const std::optional<npe::Op>& op) { return op && !npe::estimate(*op).refusal; }

}  // namespace

bool only_changes_chip(const Change& change) {
  return (change.to_device || !change.constants.empty()) && !ops::changes_call(change);
}

npe::Op ported(const npe::Op& op, const Change& change) {
  const ops::DeviceOp& own = op.data();
  if (!only_changes_chip(change) || (!has_shards(own) && !is_matmul(own)))
    return ops::changed_op(op, change);
  const npe::Target target = ops::changed_target(op.target(), change);
  const Core grid = tensor::usual_compute_grid(target.device().data());
  const bool is_alike = grid == tensor::usual_compute_grid(op.target().device().data()) &&
                        target.device().banks() == op.target().device().banks();
  const bool keeps_l1 = !change.to_device && !change.constants.contains("l1_op_bytes");
  std::optional<npe::Op> as_it_is = tried(op, change);
  if (as_it_is && is_alike && (keeps_l1 || runs(as_it_is))) return *as_it_is;
  if (as_it_is && !has_shards(own) && tried(op, {.config_kind = "auto"}) == op) return *as_it_is;
  if (!has_shards(own) && has_ttnns_config(op))
    return ops::changed_op(op, with_ttnns_config(own, change));

  std::vector<npe::Op> contenders = tuned_contenders(own, target, change);
  Change regridded = change;
  regridded.core_grid = {grid.column, grid.row};
  for (const std::optional<npe::Op>& one :
       {is_matmul(own) ? std::nullopt : tried(op, regridded), as_it_is}) {
    if (one) contenders.insert(contenders.begin(), *one);
  }
  std::erase_if(contenders, [](const npe::Op& one) { return !runs(one); });
  if (contenders.empty()) return ops::changed_op(op, change);
  return std::ranges::min(contenders, {},
                          [](const npe::Op& one) { return npe::estimate(one).time_ns; });
}

graph::OpSet ported(const graph::OpSet& set, const Change& change, const Control& control) {
  const auto flow = std::make_shared<graph::Flow>(*set.flow);
  graph::OpSet there = set;
  there.flow = flow;
  run_parallel(there.ops.size(), control, [&](std::size_t i, const Control& own) {
    graph::Node& node = there.ops[i];
    const std::optional<npe::Op> before = std::exchange(node.op, std::nullopt);
    if (!before) return;
    try {
      node.op = ported(*before, change);
    } catch (const InputError& error) {
      node.reason = error.what();
    }
    if (!runs(node.op)) node.op.reset();
    for (const std::int64_t call : node.calls) {
      std::optional<double>& kernel_ns = flow->calls[call].kernel_ns;
      if (node.op) kernel_ns.reset();
      if (!node.op && !kernel_ns) kernel_ns = npe::estimate(*before, {}, Model::fast, own).time_ns;
    }
  });
  for (std::size_t i = 0; i < set.ops.size(); ++i) {
    const std::optional<npe::Op>& before = set.ops[i].op;
    const std::optional<npe::Op>& after = there.ops[i].op;
    if (!before || !after) continue;
    const auto room = [](const npe::Op& op) {
      return std::llround(op.data().device.constants.l1_op_bytes);
    };
    if (const auto bytes = set.flow->script.l1_bytes)
      flow->script.l1_bytes = *bytes + room(*after) - room(*before);
  }
  return there;
}

}  // namespace npe::detail::search
