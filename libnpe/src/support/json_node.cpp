#include "support/json_node.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "npe/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace npe::detail::inline support {
namespace {

constexpr std::size_t kMaxNesting = 64;

// A first pass over the text, for what the tree can no longer show: a key given twice.
class Checker final : public nlohmann::json_sax<Json> {
 public:
  explicit Checker(const std::string& origin) : origin_(origin) {}

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_array(std::size_t size) override { return start_object(size); }
  bool end_array() override { return end_object(); }

  bool start_object(std::size_t /*size*/) override {
    if (open_.size() == kMaxNesting) {
      throw InputError(fmt::format("{}: nested deeper than {} levels", origin_, kMaxNesting));
    }
    open_.emplace_back();
    return true;
  }

  bool end_object() override {
    open_.pop_back();
    return true;
  }

  bool key(string_t& name) override {
    if (open_.back().insert(name).second) return true;
    throw InputError(fmt::format("{}: the key '{}' is given twice in one object", origin_, name));
  }

  bool parse_error(std::size_t /*offset*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string_view what = error.what();
    throw InputError(
        fmt::format("{}: not valid UTF-8 JSON: {}", origin_, what.substr(what.find("] ") + 2)));
  }

 private:
  const std::string& origin_;
  std::vector<std::set<std::string>> open_;
};

}  // namespace

Json parse_json(std::string_view text, const std::string& origin) {
  constexpr bool kIgnoreComments = true;
  Checker checker(origin);
  Json::sax_parse(text, &checker, Json::input_format_t::json, true, kIgnoreComments);
  return Json::parse(text, nullptr, true, kIgnoreComments);
}

Json read_json(const std::filesystem::path& file) {
  constexpr std::uintmax_t kMaxBytes = std::uintmax_t{512} << 20U;
  std::error_code unknown_size;
  if (std::filesystem::file_size(file, unknown_size) > kMaxBytes && !unknown_size) {
    throw InputError(
        fmt::format("{}: a JSON object is larger than 512 MiB", file.filename().string()));
  }
  std::ostringstream text;
  text << open_input(file).rdbuf();
  return parse_json(text.str(), file.filename().string());
}

void JsonNode::fail(std::string_view problem) const {
  throw InputError(fmt::format("{}: {}{}{}", origin_, place_, place_.empty() ? "" : ": ", problem));
}

void JsonNode::expect(bool holds, std::string_view what) const {
  if (holds) return;
  fail(fmt::format("expected {}, found {:.40}", what, value_->dump(-1, ' ', true)));
}

JsonNode JsonNode::child(const Json& value, const std::string& step) const {
  JsonNode node(value, origin_);
  node.place_ = place_ + (place_.empty() || step.starts_with('[') ? "" : ".") + step;
  return node;
}

bool JsonNode::is_object() const { return value_->is_object(); }
bool JsonNode::is_list() const { return value_->is_array(); }
bool JsonNode::is_text() const { return value_->is_string(); }

std::optional<JsonNode> JsonNode::find(std::string_view key) const {
  expect(is_object(), "an object");
  const std::string name(key);
  const auto found = value_->find(name);
  if (found == value_->end() || found->is_null()) return std::nullopt;
  return child(*found, name);
}

JsonNode JsonNode::at(std::string_view key) const {
  if (auto found = find(key)) return *found;
  fail(fmt::format("'{}' is missing", key));
}

void JsonNode::allow_only(const std::vector<std::string_view>& keys) const {
  for (const auto& [key, value] : members()) {
    if (std::ranges::find(keys, key) != keys.end()) continue;
    fail(fmt::format("unknown key '{}'; {}", key, suggestion(key, keys)));
  }
}

void JsonNode::expect_format(std::string_view format, int newest_version) const {
  at("format").choice({format});
  const JsonNode version = at("version");
  if (version.integer(1, INT32_MAX) > newest_version) {
    version.fail(fmt::format("this release reads up to {}; upgrade libnpe", newest_version));
  }
}

std::vector<JsonNode> JsonNode::items() const {
  expect(value_->is_array(), "a list");
  std::vector<JsonNode> nodes;
  for (const Json& item : *value_) nodes.push_back(child(item, fmt::format("[{}]", nodes.size())));
  return nodes;
}

std::vector<JsonNode> JsonNode::items_at(std::string_view key) const {
  const auto list = find(key);
  return list ? list->items() : std::vector<JsonNode>{};
}

std::vector<std::pair<std::string, JsonNode>> JsonNode::members() const {
  expect(is_object(), "an object");
  std::vector<std::pair<std::string, JsonNode>> nodes;
  for (const auto& item : value_->items()) {
    nodes.emplace_back(item.key(), child(item.value(), item.key()));
  }
  return nodes;
}

std::string JsonNode::text() const {
  expect(is_text(), "text");
  return value_->get<std::string>();
}

bool JsonNode::flag() const {
  expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

double JsonNode::number(double lowest, double highest) const {
  const double value = value_->is_number() ? value_->get<double>() : NAN;
  if (value >= lowest && value <= highest) return value;
  expect(false, fmt::format("a number from {} to {}", lowest, highest));
  return value;
}

std::int64_t JsonNode::integer(std::int64_t lowest, std::int64_t highest) const {
  const double value = value_->is_number() ? value_->get<double>() : NAN;
  const bool fits = value >= static_cast<double>(lowest) && value <= static_cast<double>(highest);
  if (!fits || value != std::floor(value)) {
    expect(false, fmt::format("a whole number from {} to {}", lowest, highest));
  }
  return static_cast<std::int64_t>(value);
}

Coord JsonNode::coord(int width, int height) const {
  expect(value_->is_array() && value_->size() == 2, "[x, y]");
  const auto pair = items();
  return {pair[0].small_integer(0, width - 1), pair[1].small_integer(0, height - 1)};
}

std::size_t JsonNode::choice(const std::vector<std::string_view>& choices) const {
  const std::string given = text();
  try {
    return position_among(given, choices);
  } catch (const InputError& error) {
    fail(error.what());
  }
}

}  // namespace npe::detail::inline support
