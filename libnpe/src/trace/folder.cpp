#include "trace/folder.hpp"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <map>
#include <regex>
#include <tuple>

#include "npe/error.hpp"
#include "support/text.hpp"

namespace npe::detail::trace {
namespace fs = std::filesystem;
namespace {

constexpr std::int64_t kChipsPerOpId = 1024;  // run_host_id = op id * 1024 + chip

template <class Number>
std::optional<Number> number(const std::ssub_match& match) {
  const std::string digits = match.str();
  Number value = 0;
  const auto result = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return result.ec == std::errc() ? std::optional(value) : std::nullopt;
}

// One op for one file. The id is still the run_host_id.
OpFiles describe_file(const fs::path& path) {
  static const std::regex kPattern(R"(noc_trace_dev(\d+)(?:_([^]*))?_ID(\d+)(?:_traceID(\d+))?)");
  const std::string stem = path.stem().string();
  OpFiles op;
  std::smatch match;
  if (std::regex_match(stem, match, kPattern)) {
    op.name = match[2];
    op.id = number<std::int64_t>(match[3]);
    op.metal_trace_id = number<std::uint64_t>(match[4]);
    op.files.push_back({path, number<int>(match[1]), op.id});
  } else {
    op.name = stem;
    op.files.push_back({path, std::nullopt, std::nullopt});
  }
  return op;
}

// libnpe's results, summaries, plans, graphs and Perfetto traces, which people save beside their
// inputs.
bool is_own_output(const fs::path& file) {
  static const std::regex kOpening(
      R"re(\s*\{\s*(("format": ?"npe-plan",\s*)?"(schema_version|displayTimeUnit)|"format": ?"npe-graph)")re");
  std::error_code error;
  if (!fs::is_regular_file(file, error)) return false;
  if (file.filename() == "manifest.json") return true;  // Of its timelines.
  std::string start(64, ' ');
  std::ifstream(file).read(start.data(), std::ssize(start));
  return std::regex_search(start, kOpening, std::regex_constants::match_continuous);
}

std::vector<fs::path> op_files_in(const fs::path& folder) {
  std::vector<fs::path> traces;
  std::vector<fs::path> others;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename().string();
    if (!equal_ignoring_case(entry.path().extension().string(), ".json") || name.starts_with('.') ||
        name == "topology.json" || name == "cluster_coordinates.json") {
      continue;
    }
    const bool is_raw_trace = name.starts_with("noc_trace") && !name.ends_with("_merged.json");
    (is_raw_trace ? traces : others).push_back(entry.path());
  }
  if (error) throw InputError(fmt::format("cannot read {}: {}", folder.string(), error.message()));
  if (traces.empty()) std::erase_if(others, is_own_output);
  auto& files = traces.empty() ? others : traces;
  std::ranges::sort(files);
  return files;
}

int chip_of(const OpFiles& op) { return op.files.front().chip.value_or(0); }

bool has_encoded_id(const OpFiles& op) {
  return op.id && *op.id >= kChipsPerOpId && *op.id % kChipsPerOpId == chip_of(op);
}

void add_to(OpFiles& group, OpFiles op, Grouping grouping) {
  if (group.files.empty()) {
    group = std::move(op);
    return;
  }
  group.files.push_back(op.files.front());
  if (grouping == Grouping::by_order) group.id = std::max(group.id, op.id);
}

// Two ops with one id can only come from two runs.
void warn_of_mixed_runs(std::vector<OpFiles>& ops) {
  for (std::size_t i = 1; i < ops.size(); ++i) {
    OpFiles& first = ops[i - 1];
    OpFiles& second = ops[i];
    if (first.id.value_or(0) == 0 || first.id != second.id || first.name == second.name ||
        first.metal_trace_id != second.metal_trace_id || chip_of(first) != chip_of(second)) {
      continue;
    }
    for (OpFiles* op : {&first, &second}) {
      op->warnings.add("mixed-runs", [&] {
        return fmt::format(
            "'{}' and '{}' have the same id, so this folder holds traces of two runs. Each op's "
            "figures are right, but the ops do not add up to a run. Empty the folder before "
            "capturing",
            first.name, second.name);
      });
    }
  }
}

std::vector<OpFiles> group(std::vector<OpFiles> singles, Grouping grouping) {
  const auto order = [](const OpFiles& op) { return std::tie(op.metal_trace_id, op.id); };
  std::ranges::stable_sort(singles, {}, order);
  // Old profilers number each chip's programs separately; there only the order ties them together.
  const bool encoded = std::ranges::all_of(
      singles, [](const OpFiles& op) { return op.id.value_or(0) == 0 || has_encoded_id(op); });

  using Key = std::tuple<std::optional<std::uint64_t>, std::string, std::int64_t>;
  std::map<Key, OpFiles> groups;
  std::map<std::pair<Key, int>, std::int64_t> seen_on_chip;
  std::vector<OpFiles> ops;
  for (OpFiles& op : singles) {
    if (op.id.value_or(0) == 0) {  // Nothing ties a file without an id to any other.
      ops.push_back(std::move(op));
      continue;
    }
    if (has_encoded_id(op) && encoded) op.id = op.id.value_or(0) / kChipsPerOpId;
    Key key{op.metal_trace_id, grouping == Grouping::by_id ? op.name : "", 0};
    const bool by_id = encoded && grouping == Grouping::by_id;
    const std::int64_t position = by_id ? op.id.value_or(0) : seen_on_chip[{key, chip_of(op)}]++;
    std::get<2>(key) = position;
    add_to(groups[key], std::move(op), grouping);
  }
  for (auto& [key, op] : groups) ops.push_back(std::move(op));
  std::ranges::stable_sort(ops, {}, order);
  warn_of_mixed_runs(ops);
  return ops;
}

}  // namespace

RunFolder find_ops(const fs::path& path, Grouping grouping) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) throw InputError(fmt::format("cannot read {}: {}", path.string(), error.message()));
  if (!fs::is_directory(status))
    return {path.parent_path(), group({describe_file(path)}, grouping)};

  const fs::path folder = fs::is_directory(path / ".logs", error) ? path / ".logs" : path;
  std::vector<OpFiles> singles;
  for (const fs::path& file : op_files_in(folder)) singles.push_back(describe_file(file));
  if (singles.empty()) {
    throw InputError(fmt::format(
        "{} holds no traces; they are written when TT_METAL_DEVICE_PROFILER_NOC_EVENTS=1 is set",
        folder.string()));
  }
  return {folder, group(std::move(singles), grouping)};
}

}  // namespace npe::detail::trace
