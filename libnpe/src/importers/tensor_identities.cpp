// A report gives each tensor's shape, type and memory, but no name. So an input is taken to be a
// like tensor that an earlier call on its chip made, by these rules:
//
// - A tensor is made to be read, so an unread one goes before one that was read already.
// - Nobody projects a projection, since the two weights could be one. So a matmul whose input
//   would be a projection, perhaps scaled or rearranged, shares that projection's input instead.
//   This finds Q, K and V. Their users then take them in that order, but it is K that
//   has its last two dimensions swapped.
// - A sum that lacks an unread operand adds a residual: the latest tensor that a norm read, or that
//   such a sum made.

#include <deque>
#include <map>
#include <ranges>

#include "importers/report_ops.hpp"
#include "ops/printed.hpp"

namespace npe::detail::importers {
namespace {

constexpr std::int64_t kNoTensor = -1;
// Of tensors that are alike, only so many of the latest are candidates.
constexpr std::size_t kMostCandidates = 32;
// A further operand that was last read more calls ago than this is taken for a constant.
constexpr std::int64_t kLongestRest = 32;

// What the rules need to know of a kind of call.
struct Role {
  explicit Role(const CallCells& cells) {
    projects = cells.is({"matmul"});
    normalises = cells.is({"norm"});
    has_weights = cells.is({"matmul", "conv", "embedding"});
    is_elementwise = cells.is({"unary", "binary"});
    is_linear = cells.is({"binary", "transpose", "permute", "reshape", "shard", "tilize",
                          "typecast", "move", "copy", "clone"});
    // Further inputs of these are outputs that the caller had allocated.
    if (cells.is({"move", "copy", "allgather", "reducescatter"}) && !projects) most_inputs = 1;
    if (is_elementwise) most_inputs = cells.is({"binary"}) ? 2 : 1;
    try {
      const ops::Printed attributes = ops::Printed::parse(cells.attributes);
      sums = normalises || attributes["binary_op_type"].name() == "add";
      activates = cells.attributes.find("UnaryOpType::") != std::string::npos;
      swaps_sides = attributes["dim"].name() == "wh";
      is_in_place = attributes["inplace"].flag() == true;
    } catch (const InputError&) {
      sums = false;  // The row is listed without a model, with this error.
    }
  }

  bool projects = false;
  bool normalises = false;
  bool has_weights = false;
  bool is_elementwise = false;
  bool is_linear = false;
  bool activates = false;
  bool swaps_sides = false;
  bool sums = false;
  bool is_in_place = false;
  std::size_t most_inputs = SIZE_MAX;
};

struct History {
  std::int64_t projected_from = kNoTensor;
  std::int64_t projected_at = 0;  // In this chip's calls.
  bool is_residual = false;
  bool is_intermediate = false;  // One step of an elementwise formula.
  bool is_candidate = false;
  std::int64_t read_at = 0;
};

// The name, the attributes and the output's shape of each call so far.
using PrintedShapes = std::set<std::tuple<std::string_view, std::string_view, Shape>>;

// The tensors of one chip.
class Linker {
 public:
  Linker(graph::Flow& flow, std::vector<History>& histories, const PrintedShapes& printed)
      : flow_(flow), printed_(printed), histories_(histories) {}

  void link(std::int64_t call, const CallCells& cells, const Role& role, bool is_repeat) {
    ++turn_;
    const bool is_stale = role.is_elementwise && is_repeat && has_stale_shapes(cells);
    const CallCells corrected =
        is_stale ? cells.with_shape(tensor(latest_).spec.shape) : CallCells{};
    std::vector<TensorSpec> inputs = (is_stale ? corrected : cells).inputs;
    const std::vector<TensorSpec>& outputs = (is_stale ? corrected : cells).outputs;
    inputs.resize(std::min(inputs.size(), role.most_inputs));

    const bool is_projection = role.projects && inputs.size() > 1 && unread(inputs[1]) == kNoTensor;
    std::vector<std::int64_t> made_inputs;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const std::int64_t id =
          i == 0 ? first_operand(inputs[0], role, is_projection) : further_operand(inputs, i, role);
      tensor(id).users.push_back(call);
      histories_[id].read_at = turn_;
      flow_.calls[call].inputs.push_back({id});
      if (i == 0 || tensor(id).producer || histories_[id].is_candidate) made_inputs.push_back(id);
    }

    History history;
    History& first = histories_[made_inputs[0]];
    const bool joins = role.sums && made_inputs.size() > 1;
    if (is_projection && !role.activates) history = {made_inputs[0], turn_};
    if (role.is_linear && !role.activates && made_inputs.size() == 1)
      history = {first.projected_from, first.projected_at};
    for (const std::int64_t id : made_inputs) histories_[id].is_residual &= !joins;
    first.is_residual |= role.normalises && !joins;
    history.is_residual = joins;
    history.is_intermediate = role.is_elementwise && made_inputs.size() == 1;
    for (const TensorSpec& spec : outputs) {
      latest_ = add(spec, true, history);
      tensor(latest_).producer = call;
      if (role.is_in_place) tensor(latest_).alias_of = made_inputs[0];
      flow_.calls[call].outputs.push_back(latest_);
    }
  }

 private:
  // A view has another shape, but the same bytes.
  using Likeness = std::tuple<DataType, bool, bool, Sharding, std::int64_t>;

  RunTensor& tensor(std::int64_t id) { return flow_.tensors[id]; }
  std::deque<std::int64_t>& like(const TensorSpec& spec) {
    return candidates_[{spec.type, spec.is_tiled, spec.memory.is_l1, spec.memory.sharding,
                        spec.height() * spec.width()}];
  }

  std::int64_t add(const TensorSpec& spec, bool is_candidate, History history) {
    const std::int64_t id = std::ssize(flow_.tensors);
    flow_.tensors.push_back({spec, {}, {}, {}});
    history.is_candidate = is_candidate;
    histories_.push_back(history);
    if (is_candidate) like(spec).push_front(id);
    if (like(spec).size() > kMostCandidates) like(spec).pop_back();
    return id;
  }

  template <class Test>
  std::int64_t latest(const TensorSpec& spec, const Test& passes) {
    const auto found = std::ranges::find_if(like(spec), passes);
    return found == like(spec).end() ? kNoTensor : *found;
  }

  std::int64_t unread(const TensorSpec& spec, bool takes_second = false) {
    const auto is_unread = [&](std::int64_t id) { return tensor(id).users.empty(); };
    const auto is_same = [&](std::int64_t id) {
      return is_unread(id) && tensor(id).spec.shape == spec.shape;
    };
    const std::int64_t found = latest(spec, is_same);
    if (found == kNoTensor) return latest(spec, is_unread);
    const std::int64_t source = histories_[found].projected_from;
    if (source == kNoTensor) return found;
    std::map<std::int64_t, std::int64_t> branches;  // By the turn of their projection.
    for (const std::int64_t id : like(spec)) {
      if (is_same(id) && histories_[id].projected_from == source)
        branches.emplace(histories_[id].projected_at, id);
    }
    return std::next(branches.begin(), takes_second && branches.size() > 1 ? 1 : 0)->second;
  }

  // The profiler repeats a cached program's first shapes. The call before then shows the true ones.
  bool has_stale_shapes(const CallCells& cells) {
    const std::vector<TensorSpec>& inputs = cells.inputs;
    if (inputs[0].shape != cells.outputs[0].shape) return false;
    if (latest_ == kNoTensor || !tensor(latest_).users.empty()) return false;
    TensorSpec reshaped = inputs[0];
    reshaped.shape = tensor(latest_).spec.shape;
    if (printed_.contains({cells.name, cells.attributes, reshaped.shape})) return false;
    const auto is_at_hand = [&](const TensorSpec& spec) {
      const std::int64_t found = unread(spec);
      return found != kNoTensor && tensor(found).spec.shape == spec.shape;
    };
    return reshaped == tensor(latest_).spec && std::ranges::none_of(inputs, is_at_hand);
  }

  std::int64_t first_operand(const TensorSpec& spec, const Role& role, bool is_projected) {
    std::int64_t found = is_projected ? kNoTensor : unread(spec, role.swaps_sides);
    if (found == kNoTensor)
      found = latest(spec, [&](std::int64_t id) {
        return tensor(id).spec.shape == spec.shape || tensor(id).users.empty();
      });
    if (found == kNoTensor)
      found = latest(
          spec, [&](std::int64_t id) { return turn_ - histories_[id].read_at <= kLongestRest; });
    if (found == kNoTensor) return add(spec, true, {});
    const std::int64_t source = histories_[found].projected_from;
    const bool forks = is_projected && source != kNoTensor &&
                       &like(tensor(source).spec) == &like(spec) &&
                       tensor(source).spec.side(0) == spec.side(0);
    return forks ? source : found;
  }

  // Only a matmul's second operand may be no weight.
  std::int64_t further_operand(const std::vector<TensorSpec>& inputs, std::size_t position,
                               const Role& role) {
    const TensorSpec& spec = inputs[position];
    const bool is_weight = (role.normalises && spec.shape != inputs[0].shape) ||
                           (role.has_weights && (!role.projects || position > 1));
    if (is_weight) return add(spec, false, {});
    const auto is_other = [&](std::int64_t id) {
      return tensor(id).spec.shape == spec.shape && histories_[id].read_at != turn_;
    };
    std::int64_t found = unread(spec);
    // Padding makes a bias as large as the rows that it is added to.
    if (found != kNoTensor && role.is_elementwise && tensor(found).spec.side(1) != spec.side(1))
      found = kNoTensor;
    if (found == kNoTensor && role.sums)
      found =
          latest(spec, [&](std::int64_t id) { return is_other(id) && histories_[id].is_residual; });
    if (found == kNoTensor && !role.has_weights)
      found = latest(spec, [&](std::int64_t id) {
        return is_other(id) && !histories_[id].is_intermediate &&
               turn_ - histories_[id].read_at <= kLongestRest;
      });
    return found == kNoTensor ? add(spec, false, {}) : found;
  }

  graph::Flow& flow_;
  const PrintedShapes& printed_;
  std::vector<History>& histories_;                          // By tensor.
  std::map<Likeness, std::deque<std::int64_t>> candidates_;  // The latest first.
  std::int64_t latest_ = kNoTensor;
  std::int64_t turn_ = 0;
};

}  // namespace

graph::Flow infer_flow(const OpsReport& report) {
  if (report.known_flow) return *report.known_flow;
  graph::Flow flow{{}, {}, {}, report.signposts, report.path.filename().string()};
  flow.calls.reserve(report.rows.size());
  std::map<int, std::int64_t> latest;  // Each chip's call.
  const std::vector<Role> roles(report.cells.begin(), report.cells.end());
  std::vector<bool> is_seen(roles.size());
  std::vector<History> histories;
  PrintedShapes printed;
  std::map<int, Linker> chips;
  for (const ReportRow& row : report.rows) {
    flow.calls.push_back(row.call);
    graph::Origin& origin = flow.origins.emplace_back(row.origin);
    if (origin.is_on_device)
      origin.previous = std::exchange(latest.try_emplace(row.call.chip, -1).first->second,
                                      std::ssize(flow.calls) - 1);
    const CallCells& cells = report.cells[row.cells];
    if (!cells.is_on_device || !cells.problem.empty()) continue;
    Linker& linker = chips.try_emplace(row.call.chip, flow, histories, printed).first->second;
    linker.link(std::ssize(flow.calls) - 1, cells, roles[row.cells],
                is_seen[row.cells] && row.may_be_cached);
    if (!is_seen[row.cells]) printed.emplace(cells.name, cells.attributes, cells.outputs[0].shape);
    is_seen[row.cells] = true;
  }
  return flow;
}

}  // namespace npe::detail::importers
