#include "importers/graph_file.hpp"

#include <fstream>
#include <map>
#include <regex>

#include "device/config.hpp"
#include "importers/script_calls.hpp"
#include "support/json_fields.hpp"
#include "tensor/document.hpp"

namespace npe::detail::importers {
namespace {

constexpr std::size_t kMostCalls = 5'000'000;
constexpr std::int64_t kIdsPerLaunch = graph::Script::kIdsPerLaunch;
constexpr std::size_t kReportedRank = 4;

struct GraphOp {
  std::vector<int> chips;
  std::vector<TensorSpec> inputs;  // With their own rank.
  std::vector<TensorSpec> outputs;
  std::size_t likeness = 0;
};

// The dimensions before the last three, without leading ones.
Shape outer_dimensions(const Shape& shape) {
  const auto end = shape.end() - std::min<std::int64_t>(kReportedRank - 1, std::ssize(shape));
  return {std::find_if(shape.begin(), end, [](std::int64_t side) { return side != 1; }), end};
}

// Op models take a report's four dimensions. Most ops see all before the last three as one, unless
// they broadcast along only some of those. Those that name a dimension keep them all.
void fit_rank(CallCells& cells) {
  const bool names_dimension =
      std::set<std::string_view>{"permute",      "slice",        "concat", "repeat",
                                 "accumulation", "fastreducenc", "argmax", "argmaxnc"}
          .contains(cells.code);
  std::set<Shape> outers;
  for (auto* tensors : {&cells.inputs, &cells.outputs}) {
    for (TensorSpec& spec : *tensors) {
      Shape& shape = spec.shape;
      if (names_dimension && shape.size() > kReportedRank) continue;
      const Shape outer = outer_dimensions(shape);
      if (!outer.empty()) outers.insert(outer);
      for (; shape.size() > kReportedRank; shape.erase(shape.begin())) shape[1] *= shape[0];
      shape.insert(shape.begin(), kReportedRank - shape.size(), 1);
    }
  }
  const bool folds = std::ranges::any_of(outers, [](const Shape& one) { return one.size() > 1; });
  if (folds && (outers.size() > 1 || cells.is({"transpose", "gather", "scatter"})))
    cells.problem = "there is no model of it for more than four dimensions";
}

// A tensor that libnpe cannot describe only leaves its op without a model.
std::vector<TensorSpec> read_tensors(const JsonNode& list, CallCells& cells,
                                     std::vector<TensorSpec>& usable) {
  std::vector<TensorSpec> specs;
  for (const JsonNode& node : list.items()) {
    try {
      const TensorSpec spec = tensor::read_spec(node);
      spec.check();
      usable.push_back(specs.emplace_back(spec));
    } catch (const InputError& error) {
      cells.problem = error.what();
      specs.push_back({{1}});
    }
  }
  return specs;
}

std::vector<Shape> read_values(const JsonNode& call, const GraphOp& op) {
  std::vector<Shape> values;
  const auto known = call.find("values");
  for (std::size_t i = 0; known && i < op.inputs.size(); ++i) {
    values.emplace_back();
    if (const auto own = known->find(std::to_string(i))) read_value(*own, values.back());
  }
  return values;
}

class GraphReader {
 public:
  GraphReader(OpsReport& report, graph::Script script)
      : report_(report), flow_(report.known_flow.emplace()) {
    flow_.file_name = report.path.filename().string();
    flow_.is_measured = false;
    flow_.script = std::move(script);
  }

  void read_op(const JsonNode& node) {
    CallCells& cells = report_.cells.emplace_back();
    GraphOp& op = ops_.emplace_back();
    cells.name = node.at("name").text();
    cells.code = code_of(cells.name);
    cells.attributes = node.at("attributes").text();
    op.inputs = read_tensors(node.at("inputs"), cells, cells.inputs);
    op.outputs = read_tensors(node.at("outputs"), cells, cells.outputs);
    fit_rank(cells);
    if (cells.problem.empty() && (cells.inputs.empty() || cells.outputs.empty()))
      cells.problem = "it lists no tensors";
    if (const auto problem = node.find("problem")) cells.problem = problem->text();
    for (const JsonNode& chip : node.at("chips").items())
      op.chips.push_back(chip.small_integer(0, kIdsPerLaunch - 1));
    op.likeness = std::hash<std::string>()(cells.name + std::to_string(ops_.size()));
    read_cores(node, cells);
    static const std::regex kFidelity(R"(math_fidelity=(\w{1,9}))");
    if (std::smatch found; std::regex_search(cells.attributes, found, kFidelity))
      cells.fidelity = found[1];
    cells.factory = node.at("factory").text();
  }

  void read_entry(const JsonNode& node) {
    if (const auto name = node.find("signpost")) {
      flow_.signposts.push_back({name->text(), position_++});
    } else if (const auto trace = node.find("recorded_in")) {
      recordings_[trace->integer(0, UINT32_MAX)].push_back(node);
    } else if (const auto replayed = node.find("replay")) {
      const std::uint64_t id = replayed->integer(0, UINT32_MAX);
      const std::uint64_t replay = id << 32U | ++replay_counts_[id];
      for (const JsonNode& call : recordings_[id]) add_launch(call, replay);
    } else {
      add_launch(node, std::nullopt);
    }
  }

 private:
  void read_cores(const JsonNode& node, CallCells& cells) {
    constexpr int kMostCores = kWidestGrid * kWidestGrid;
    if (const auto cores = node.find("cores")) cells.cores = cores->integer(1, kMostCores);
    std::int64_t available = 0;
    for (const JsonNode& range : node.items_at("workers"))
      available += area(tensor::read_core_range(range).size());
    if (available > kMostCores) node.fail("it has more workers than any chip");
    if (available > 0) cells.available_cores = available;
    report_.most_cores = std::max(report_.most_cores, available);
  }

  void add_launch(const JsonNode& node, std::optional<std::uint64_t> replay) {
    const auto index = static_cast<std::size_t>(node.at("op").integer(0, std::ssize(ops_) - 1));
    const GraphOp& op = ops_[index];
    if (flow_.calls.size() + op.chips.size() > kMostCalls)
      node.fail(fmt::format("a graph has at most {} calls, with its replays", kMostCalls));
    const std::int64_t id = node.at("id").integer(0, INT64_MAX / (2 * kIdsPerLaunch));
    for (const int chip : op.chips) {
      const std::int64_t own = std::ssize(flow_.calls);
      Call& call = flow_.calls.emplace_back();
      std::tie(call.name, call.chip) = std::tie(report_.cells[index].name, chip);
      call.id = (id * kIdsPerLaunch) + chip;
      call.report_row = position_++;
      call.metal_trace_id = replay;
      if (const auto source = node.find("source")) call.source = source->text();
      if (const auto bytes = node.find("l1_bytes")) call.l1_bytes = bytes->integer(0, INT32_MAX);
      const std::int64_t previous = std::exchange(latest_.try_emplace(chip, -1).first->second, own);
      flow_.origins.push_back({static_cast<std::size_t>(position_), op.likeness, previous});
      link(node, op, own);
      ReportRow& row = report_.rows.emplace_back();
      std::tie(row.call, row.origin, row.cells) = std::tie(call, flow_.origins.back(), index);
      row.values = read_values(node, op);
    }
    report_.chips = latest_.size();
  }

  RunTensor& add_tensor(const TensorSpec& spec, std::int64_t buffer) {
    flow_.script.buffer_of_tensor.push_back(buffer);
    return flow_.tensors.emplace_back(RunTensor{spec, {}, {}, {}});
  }

  // Each write to a buffer makes a new tensor.
  void link(const JsonNode& node, const GraphOp& op, std::int64_t own) {
    Call& call = flow_.calls[own];
    const auto place_of = [&](const JsonNode& buffer) {
      return std::pair(buffer.integer(0, INT64_MAX), call.chip);
    };
    for (const JsonNode& buffer : node.items_at("freed")) {
      const auto freed = held_.extract(place_of(buffer));
      if (freed) flow_.tensors[freed.mapped()].freed_before = own;
    }
    const std::vector<JsonNode> inputs = node.at("inputs").items();
    const std::vector<JsonNode> outputs = node.at("outputs").items();
    if (inputs.size() != op.inputs.size() || outputs.size() != op.outputs.size())
      node.fail("its buffers are not as many as its op's tensors");
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const auto [held, is_new] = held_.try_emplace(place_of(inputs[i]), std::ssize(flow_.tensors));
      if (is_new) add_tensor(op.inputs[i], held->first.first);
      flow_.tensors[held->second].users.push_back(own);
      call.inputs.push_back({held->second, true});
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      call.outputs.push_back(std::ssize(flow_.tensors));
      RunTensor& made = add_tensor(op.outputs[i], place_of(outputs[i]).first);
      made.producer = own;
      const auto [held, is_new] = held_.try_emplace(place_of(outputs[i]), call.outputs.back());
      const std::int64_t before = std::exchange(held->second, call.outputs.back());
      if (!is_new && std::ranges::count(call.inputs, before, &Edge::tensor) > 0)
        made.alias_of = before;
    }
  }

  OpsReport& report_;
  graph::Flow& flow_;
  std::vector<GraphOp> ops_;
  std::map<std::uint64_t, std::vector<JsonNode>> recordings_;
  std::map<std::uint64_t, std::uint64_t> replay_counts_;
  std::map<std::pair<std::int64_t, int>, std::int64_t> held_;  // Each buffer's tensor, by chip.
  std::map<int, std::int64_t> latest_;                         // Each chip's call.
  std::int64_t position_ = 0;
};

}  // namespace

bool is_graph_file(const std::filesystem::path& file) {
  // Other programs may reorder the keys, and put a long list before the format.
  static const std::regex kOpening(
      "(\xEF\xBB\xBF)?"
      R"re(\s*\{(\s*"(calls|sites|steps)"|[^]*"npe-graph"))re");
  std::error_code error;
  if (!std::filesystem::is_regular_file(file, error)) return false;
  std::ifstream stream(file);
  std::string start(512, '\0');
  stream.read(start.data(), std::ssize(start));
  return std::regex_search(start, kOpening, std::regex_constants::match_continuous);
}

OpsReport read_graph(const std::filesystem::path& file) {
  const Json document = read_json(file);
  const std::string origin = file.filename().string();
  const JsonNode root(document, origin);
  root.expect_format("npe-graph", 1);
  OpsReport report;
  report.path = file;
  report.has_calls = true;
  if (const auto device = root.find("device")) {
    report.device = device->text();
    if (!device::is_builtin_device(*report.device)) device->fail("expected a built-in device");
  }
  if (const auto release = root.find("ttnn_release")) report.ttnn_release = release->text();
  for (const JsonNode& note : root.items_at("notes")) report.notes.push_back(note.text());
  for (const JsonNode& one : root.items_at("problems")) report.problems.push_back(one.text());
  GraphReader reader(report, read_script(root));
  for (const JsonNode& op : root.at("ops").items()) reader.read_op(op);
  for (const JsonNode& entry : root.at("calls").items()) reader.read_entry(entry);
  if (report.rows.empty()) root.fail("it holds no call of a device op that ran");
  return report;
}

std::vector<std::optional<std::int64_t>> pair_calls(const graph::Flow& known,
                                                    const graph::Flow& measured) {
  // A replay's calls keep the ids of its recording, so equal ids are paired in their order.
  std::multimap<std::optional<std::int64_t>, std::int64_t> unpaired;
  for (std::int64_t i = 0; i < std::ssize(known.calls); ++i) unpaired.emplace(known.calls[i].id, i);
  std::vector<std::optional<std::int64_t>> paired(known.calls.size());
  for (std::int64_t i = 0; i < std::ssize(measured.calls); ++i) {
    const auto found = unpaired.lower_bound(measured.calls[i].id);
    if (found == unpaired.end() || found->first != measured.calls[i].id) continue;
    paired[found->second] = i;
    unpaired.erase(found);
  }
  return paired;
}

void adopt_graph(const graph::Flow& known, graph::Flow& measured) {
  const std::vector<std::optional<std::int64_t>> paired = pair_calls(known, measured);
  for (Call& call : measured.calls) {
    call.inputs.clear();
    call.outputs.clear();
  }
  for (std::size_t i = 0; i < paired.size(); ++i) {
    if (!paired[i]) continue;
    const Call& own = known.calls[i];
    Call& call = measured.calls[paired[i].value_or(0)];
    std::tie(call.inputs, call.outputs, call.source, call.l1_bytes) =
        std::tie(own.inputs, own.outputs, own.source, own.l1_bytes);
  }
  measured.tensors = known.tensors;
  for (RunTensor& tensor : measured.tensors) {
    for (auto* call : {&tensor.producer, &tensor.freed_before})
      *call = *call ? paired[call->value_or(0)] : std::nullopt;
    for (std::int64_t& user : tensor.users) user = paired[user].value_or(-1);
    std::erase(tensor.users, -1);
  }
}

}  // namespace npe::detail::importers
