#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "npe/types.hpp"
#include "support/json_node.hpp"

namespace npe::bindings {

/// A call's options. An absent one takes its default.
class Request {
 public:
  explicit Request(std::string_view text)
      : document_(detail::parse_json(text, "arguments")), root_(document_, "arguments") {}
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  ~Request() = default;

  const detail::JsonNode* operator->() const { return &root_; }
  /// A part that is a document in its own right, and is called `origin` in errors.
  detail::JsonNode document(const std::string& key, const std::string& origin) const {
    return {document_.at(key), origin};
  }

  bool flag(std::string_view key) const {
    const auto value = root_.find(key);
    return value && value->flag();
  }
  std::int64_t count(std::string_view key, std::int64_t otherwise = 0) const {
    const auto value = root_.find(key);
    return value ? value->integer(0, INT32_MAX) : otherwise;
  }
  int jobs() const { return static_cast<int>(count("jobs")); }
  Model model() const {
    const auto value = root_.find("model");
    return value ? static_cast<Model>(value->choice({"fast", "detailed", "none"})) : Model::fast;
  }

 private:
  detail::Json document_;
  detail::JsonNode root_;
};

inline std::string dump(const detail::Json& value) {
  return value.dump(-1, ' ', true, detail::Json::error_handler_t::replace);
}

}  // namespace npe::bindings
