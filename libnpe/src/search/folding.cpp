#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "ops/change.hpp"
#include "ops/layouts.hpp"
#include "search/rewrites.hpp"
#include "search/search.hpp"
#include "support/fields.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::search {
namespace {

TensorSpec folded(const TensorSpec& spec) {
  return {
      {1, 1, spec.batches() * spec.side(1), spec.side(0)}, spec.type, true, {spec.memory.is_l1}};
}

bool is_wasteful(const TensorSpec& spec) {
  return spec.is_tiled && !spec.is_sharded() && 2 * spec.height() >= 3 * folded(spec).height();
}

// The op with its batches as rows, if it treats all rows alike.
std::optional<npe::Op> folded_op(const Step& step) {
  if (step.kind != StepKind::editable || !step.op || !is_wasteful(step.op->data().output()))
    return std::nullopt;
  const ops::DeviceOp& op = step.op->data();
  const ops::Signature& signature = op.attributes->signature();
  const bool multiplies = op.function == "matmul";
  if (!multiplies && !signature.suits_shards) return std::nullopt;
  try {
    const Change defaults{.fidelity = std::string(name_of(op.fidelity)), .config_kind = "auto"};
    ops::Op call = multiplies ? ops::changed_op(*step.op, defaults).data().call : op.call;
    for (kernels::Input& input : call.inputs) {
      const bool is_weight = input.batches() == 1 &&
                             (input.side(1) == 1 || (multiplies && &input != call.inputs.data()));
      if (is_weight) continue;
      if (input.batches() != op.output().batches() || input.side(1) != op.output().side(1) ||
          input.is_sharded())
        return std::nullopt;
      input = {folded(input), input.name};
    }
    call.outputs[0].shape.reset();
    return npe::Op(std::make_shared<const ops::DeviceOp>(std::move(call), op.target, op.origin));
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// Whether it only goes between a padded shape and its folded one.
bool only_folds(const Step& step) {
  if (step.kind != StepKind::editable || !step.op) return false;
  const ops::DeviceOp& op = step.op->data();
  const TensorSpec& input = op.inputs[0];
  const bool keeps_order =
      op.function == "reshape" ||
      (op.function == "transpose" && std::min(input.side(1), input.batches()) == 1);
  return keeps_order && folded(input).shape == folded(op.output()).shape &&
         is_wasteful(input) != is_wasteful(op.output()) && !input.is_sharded() &&
         !op.output().is_sharded();
}

// Each tensor may exist padded, folded or both. A reshape makes the one that is missing.
class Folder {
 public:
  explicit Folder(const Space& space)
      : space_(space), old_(space.run), forms_(old_.tensors.size(), {kNone, kNone}) {
    run.l1_bytes = old_.l1_bytes;
  }

  void add(Step step) {
    if (only_folds(step) && step.inputs[0].tensor != kNone &&
        has_form(step.inputs[0].tensor, true)) {
      const std::size_t same = form_of(step.inputs[0].tensor, true, step);
      forms_[step.outputs[0]][is_wasteful(old_.tensors[step.outputs[0]].spec) ? 1 : 0] = same;
      return;
    }
    const std::optional<npe::Op> op = folded_op(step);
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      Use& use = step.inputs[i];
      const bool is_folded = op && op->data().call.inputs[i].shape != use.spec.shape;
      if (is_folded) use.spec = folded(use.spec);
      if (use.tensor != kNone) use.tensor = form_of(use.tensor, is_folded, step);
    }
    for (std::size_t& output : step.outputs) output = make(output, op.has_value());
    if (op) {
      step.op = op;
      step.launches = {launch_of(*op, step)};
      if (step.source) ops::add_once(sources, *step.source);
    }
    run.steps.push_back(std::move(step));
  }

  Steps run;
  std::vector<std::string> sources;

 private:
  static DeviceCall launch_of(const npe::Op& op, const Step& like) {
    DeviceCall launch = like.launches.empty() ? DeviceCall{} : like.launches[0];
    std::tie(launch.op, launch.measured_ns) = std::pair(op, std::nullopt);
    return launch;
  }

  // One that wastes nothing is its own folded form.
  bool has_form(std::size_t tensor, bool is_folded) const {
    return !is_wasteful(old_.tensors[tensor].spec) || forms_[tensor][is_folded ? 1 : 0] != kNone;
  }

  std::size_t make(std::size_t tensor, bool is_folded) {
    Tensor& made = run.tensors.emplace_back(old_.tensors[tensor]);
    if (is_folded) std::tie(made.spec, made.hold) = std::pair(folded(made.spec), Hold::anywhere);
    return forms_[tensor][is_folded ? 1 : 0] = run.tensors.size() - 1;
  }

  std::size_t form_of(std::size_t tensor, bool is_folded, const Step& reader) {
    const TensorSpec& spec = old_.tensors[tensor].spec;
    is_folded &= is_wasteful(spec);
    const auto [padded, rows] = forms_[tensor];
    if (padded == kNone && rows == kNone) make(tensor, false);
    if (forms_[tensor][is_folded ? 1 : 0] != kNone) return forms_[tensor][is_folded ? 1 : 0];
    const std::size_t from = forms_[tensor][is_folded ? 0 : 1];
    if (reader.launches.empty()) return from;
    const std::size_t to = make(tensor, is_folded);
    const ops::DeviceOp& like = space_.sample_op.data();
    ops::Op call = like.part("reshape", {{run.tensors[from].spec}});
    const Json keys{{"shape", run.tensors[to].spec.shape}};
    const std::shared_ptr<ops::Attributes> attributes = call.attributes->copy();
    attributes->read(JsonNode(keys, "reshape"));
    call.attributes = attributes;
    const npe::Op op(std::make_shared<const ops::DeviceOp>(std::move(call), like.target, ""));
    const std::size_t site = reshapes_
                                 .try_emplace({reader.site, op.data().call.content()},
                                              space_.sites.size() + reshapes_.size())
                                 .first->second;
    run.steps.push_back({.kind = StepKind::editable,
                         .site = site,
                         .op = op,
                         .inputs = {{run.tensors[from].spec, from}},
                         .outputs = {to},
                         .launches = {launch_of(op, reader)}});
    return to;
  }

  const Space& space_;
  const Steps& old_;
  std::vector<std::array<std::size_t, 2>> forms_;
  std::map<std::pair<std::size_t, std::string>, std::size_t> reshapes_;
};

double gaps_ns_of(const Space& space) {
  double sum = 0;
  for (const Site& site : space.sites) sum += std::reduce(site.gaps_ns.begin(), site.gaps_ns.end());
  return sum;
}

}  // namespace

std::optional<Rewrite> folding_rewrite(Space& space, const Choice& choice, const Control& control) {
  const double planned_ns = time_ns_of(space, choice);
  double padded_ns = 0;
  std::pair<double, TensorSpec> longest;
  for (std::size_t i = 0; i < space.sites.size(); ++i) {
    const Step& step = space.run.steps[space.sites[i].steps[0]];
    if (!space.sites[i].is_searched || !folded_op(step)) continue;
    const double time_ns = space.time_ns(i, choice[i]);
    padded_ns += time_ns;
    if (time_ns > longest.first) longest = {time_ns, step.inputs[0].spec};
  }
  if (padded_ns < 2 * threshold::kLeastRewriteShare * planned_ns) return std::nullopt;

  Folder folder(space);
  try {
    for (const Step& step : space.run.steps) folder.add(step);
  } catch (const InputError&) {
    return std::nullopt;  // One of the reshapes has no model.
  }
  folder.run.link();
  SearchSettings settings = space.settings;
  settings.may_stay_rough = true;
  Space other(folder.run, settings, space.timings, control);
  Ledger ledger(other);
  const double gain_ns = planned_ns + gaps_ns_of(space) - gaps_ns_of(other) -
                         time_ns_of(other, search(other, ledger, control));
  if (gain_ns < threshold::kLeastRewriteShare * planned_ns) return std::nullopt;
  const TensorSpec& spec = longest.second;
  return Rewrite{
      "fold",
      fmt::format(
          "Padding wastes {} of every {} rows in tensors such as {}. Fold their batches into the "
          "rows, as {}, and keep them so from one op to the next",
          spec.batch_height() - spec.side(1), spec.batch_height(), spec.shape, folded(spec).shape),
      folder.sources, gain_ns};
}

}  // namespace npe::detail::search
