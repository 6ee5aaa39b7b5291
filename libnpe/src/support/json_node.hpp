#pragma once

#include <cstdint>
#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "npe/types.hpp"

namespace npe::detail::inline support {

using Json = nlohmann::ordered_json;

/// Parses hand-written JSON: comments and a byte-order mark are fine, a repeated key is not.
/// `origin` names the text in errors.
Json parse_json(std::string_view text, const std::string& origin);
Json read_json(const std::filesystem::path& file);

/// A value that knows where it stands, so that each InputError names the file and the place.
/// The document must outlive it.
class JsonNode {
 public:
  JsonNode(const Json& document, std::string origin)
      : value_(&document), origin_(std::move(origin)) {}

  [[noreturn]] void fail(std::string_view problem) const;

  /// A null value counts as absent.
  std::optional<JsonNode> find(std::string_view key) const;
  JsonNode at(std::string_view key) const;
  void allow_only(const std::vector<std::string_view>& keys) const;
  /// Checks the `format` and `version` keys of one of our own files.
  void expect_format(std::string_view format, int newest_version) const;

  bool is_object() const;
  bool is_list() const;
  bool is_text() const;
  std::vector<JsonNode> items() const;
  /// The items of a list that may be left out.
  std::vector<JsonNode> items_at(std::string_view key) const;
  std::vector<std::pair<std::string, JsonNode>> members() const;
  std::string text() const;
  bool flag() const;
  double number(double lowest, double highest) const;
  std::int64_t integer(std::int64_t lowest, std::int64_t highest) const;
  int small_integer(int lowest, int highest) const {
    return static_cast<int>(integer(lowest, highest));
  }
  /// An `[x, y]` pair inside a grid of the given size.
  Coord coord(int width, int height) const;
  /// The position of this text among `choices`, in any letter case.
  std::size_t choice(const std::vector<std::string_view>& choices) const;

 private:
  JsonNode child(const Json& value, const std::string& step) const;
  void expect(bool holds, std::string_view what) const;

  const Json* value_;
  std::string origin_;
  std::string place_;
};

}  // namespace npe::detail::inline support
