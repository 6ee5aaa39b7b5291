#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "ops/layouts.hpp"
#include "search/alone.hpp"
#include "search/rewrites.hpp"
#include "search/search.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::search {
namespace {

// The steps from the scores' matmul to the values', the last first. Empty if there is no such
// chain.
std::vector<const Step*> attention_chain(const Steps& run, const Step& last) {
  const auto is_batched_product = [](const Step& step) {
    return step.op && step.op->function() == "matmul" && step.op->data().inputs[1].batches() > 1;
  };
  if (!is_batched_product(last)) return {};
  std::vector chain{&last};
  bool has_softmax = false;
  while (chain.back()->inputs[0].tensor != kNone) {
    const Tensor& tensor = run.tensors[chain.back()->inputs[0].tensor];
    if (tensor.producer == kNone || tensor.uses != 1) break;
    const Step& step = *chain.emplace_back(&run.steps[tensor.producer]);
    if (is_batched_product(step)) return has_softmax ? chain : std::vector<const Step*>();
    const std::string function = step.op ? step.op->function() : "";
    constexpr std::array kOnScores{"softmax", "add", "mul", "multiply", "div", "divide"};
    if (std::ranges::count(kOnScores, function) == 0) break;
    has_softmax |= function == "softmax";
  }
  return {};
}

bool only_rearranges(const Step& step) {
  constexpr std::array kFunctions{"reshape", "permute", "transpose"};
  const auto rearranges = [&](const DeviceCall& launch) {
    return launch.op && std::ranges::count(kFunctions, launch.op->function()) > 0;
  };
  return step.inputs.size() == 1 && step.outputs.size() == 1 && !step.launches.empty() &&
         std::ranges::all_of(step.launches, rearranges);
}

// The reshapes and permutations that make nothing but this tensor, in the order of the run.
void add_steps_before(const Steps& run, std::size_t index, std::vector<const Step*>& found) {
  const auto first = std::ssize(found);
  while (index != kNone && run.tensors[index].producer != kNone && run.tensors[index].uses == 1) {
    const Step& step = run.steps[run.tensors[index].producer];
    if (!only_rearranges(step)) return;
    found.insert(found.begin() + first, &step);
    index = step.inputs[0].tensor;
  }
}

void add_steps_after(const Steps& run, std::size_t index, std::vector<const Step*>& found) {
  while (run.tensors[index].uses == 1) {
    const Step& step = run.steps[run.tensors[index].last_use];
    if (!only_rearranges(step)) return;
    found.push_back(&step);
    index = step.outputs[0];
  }
}

npe::Op op_with(const ops::DeviceOp& like, std::string_view function,
                std::vector<kernels::Input> inputs, const Json& keys) {
  ops::Op call = like.part(function, std::move(inputs));
  const std::shared_ptr<ops::Attributes> attributes = call.attributes->copy();
  attributes->read(JsonNode(keys, "attention"));
  call.attributes = attributes;
  return npe::Op(std::make_shared<const ops::DeviceOp>(std::move(call), like.target, ""));
}

// With the planned time of those steps as its gain, for each time that `site` runs.
Rewrite replacing(Space& space, const Choice& choice, const Site& site, std::string kind,
                  const std::vector<const Step*>& steps) {
  Rewrite rewrite{std::move(kind), "", {}};
  for (const Step* step : steps) {
    const Site& own = space.sites[step->site];
    if (own.weight > 0)
      rewrite.gain_ns +=
          space.time_ns(step->site, choice[step->site]) * std::min(1.0, site.weight / own.weight);
    if (step->source) ops::add_once(rewrite.sources, *step->source);
  }
  return rewrite;
}

// The new ops work from and to DRAM, so that they need nothing of the ops around them.
kernels::Input in_dram(const TensorSpec& spec) {
  return {{{spec.side(3), spec.side(2), spec.side(1), spec.side(0)}, spec.type}};
}

npe::Op fused_attention(const std::vector<const Step*>& chain, const ops::DeviceOp& like) {
  const TensorSpec& q = chain.back()->inputs[0].spec;
  const TensorSpec& v = chain.front()->inputs[1].spec;
  std::vector inputs{in_dram(q), in_dram(v), in_dram(v)};
  for (const Step* step : std::span(chain).subspan(1, chain.size() - 2)) {
    if (step->inputs.size() < 2 || inputs.size() > 3) continue;
    const TensorSpec& mask = step->inputs[1].spec;
    inputs.push_back({{{mask.side(3), mask.side(2), q.side(1), v.side(1)}}});
  }
  return op_with(like, "scaled_dot_product_attention", inputs, {{"is_causal", false}});
}

// Heads that are split and joined by hand, around the steps from `first` to `last`.
Rewrite heads_rewrite(Space& space, const Choice& choice, const Site& site, const Step& first,
                      const Step& last) {
  const std::size_t values = &first == &last ? 2 : 1;
  std::vector<const Step*> steps;
  for (const Use* use : {first.inputs.data(), &first.inputs[1], &last.inputs[values]})
    add_steps_before(space.run, use->tensor, steps);
  const TensorSpec& q = first.inputs[0].spec;
  // Fewer than one for each of the three only turn a tensor that has its heads already.
  if (steps.size() < 3) return {};
  const std::int64_t kv_heads = last.inputs[values].spec.side(2);
  const TensorSpec joined{{q.side(3), 1, q.side(1), (q.side(2) + (2 * kv_heads)) * q.side(0)},
                          q.type};
  const ops::DeviceOp& like = space.sample_op.data();
  const Json keys{
      {"num_heads", q.side(2)}, {"num_kv_heads", kv_heads}, {"transpose_k_heads", values == 1}};
  std::vector<Timing*> timings{
      &space.timings.of(op_with(like, "nlp_create_qkv_heads", {{joined}}, keys))};
  const std::size_t splitting = steps.size();
  add_steps_after(space.run, last.outputs[0], steps);
  if (steps.size() > splitting)
    timings.push_back(
        &space.timings.of(op_with(like, "nlp_concat_heads", {in_dram(q)}, Json::object())));
  space.timings.simulate(timings);
  Rewrite rewrite = replacing(space, choice, site, "heads", steps);
  for (const Timing* op : timings) rewrite.gain_ns -= site.weight * op->time_ns.value_or(HUGE_VAL);
  rewrite.text = fmt::format(
      "{} reshapes and permutations split and join the heads of {}. After one linear for Q, K "
      "and V together, ttnn.experimental.nlp_create_qkv_heads splits them, and "
      "nlp_concat_heads joins them",
      steps.size(), q.shape);
  return rewrite;
}

Rewrite fused_rewrite(Space& space, const Choice& choice, const Site& site,
                      const std::vector<const Step*>& chain, double least_ns,
                      const Control& control) {
  Rewrite rewrite = replacing(space, choice, site, "attention", {chain.rbegin(), chain.rend()});
  if (rewrite.gain_ns < least_ns) return {};
  const npe::Op op = fused_attention(chain, space.sample_op.data());
  const SearchSettings settings{.moves_tensors = false, .may_stay_rough = true, .tries = 4};
  rewrite.gain_ns -=
      site.weight *
      search_alone(npe::lower(op), settings, Model::fast, control).at(0).estimate.time_ns;
  rewrite.text = fmt::format(
      "{} ops write out an attention of {}, with its scores in memory. "
      "ttnn.transformer.scaled_dot_product_attention does it in one",
      chain.size(), op.data().inputs[0].shape);
  return rewrite;
}

}  // namespace

std::vector<Rewrite> attention_rewrites(Space& space, const Choice& choice,
                                        const Control& control) {
  const double least_ns = threshold::kLeastRewriteShare * time_ns_of(space, choice);
  std::vector<Rewrite> found;
  for (const Site& site : space.sites) {
    const Step& last = space.run.steps[site.steps[0]];
    const std::vector<const Step*> chain = attention_chain(space.run, last);
    const bool is_fused = last.op && last.op->function() == "scaled_dot_product_attention";
    if (!site.is_searched || (chain.empty() && !is_fused)) continue;
    const auto add = [&](const std::function<Rewrite()>& make) {
      try {
        if (Rewrite rewrite = make(); rewrite.gain_ns >= least_ns)
          found.push_back(std::move(rewrite));
      } catch (const InputError&) {
        return;  // ttnn's own ops do not take these tensors.
      }
    };
    if (!is_fused)
      add([&] { return fused_rewrite(space, choice, site, chain, least_ns, control); });
    add([&] { return heads_rewrite(space, choice, site, is_fused ? last : *chain.back(), last); });
  }
  return found;
}

}  // namespace npe::detail::search
