#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "support/arithmetic.hpp"
#include "support/fields.hpp"
#include "support/json_node.hpp"

// Structs that describe themselves with NPE_FIELDS, to and from hand-written JSON.
namespace npe::detail::inline support {

template <class Value>
void read_value(const JsonNode& node, Value& value);

/// A field whose key is left out keeps its value.
template <Described Struct>
void read_fields(const JsonNode& node, Struct& value) {
  for_each_field(value, [&](std::size_t i, auto& field) {
    if (const auto given = node.find(keys_of<Struct>()[i])) read_value(*given, field);
  });
}

template <class Value>
void read_value(const JsonNode& node, Value& value) {
  if constexpr (Described<Value>) {
    node.allow_only({keys_of<Value>().begin(), keys_of<Value>().end()});
    read_fields(node, value);
  } else if constexpr (Optional<Value>) {
    read_value(node, value.emplace());
  } else if constexpr (List<Value>) {
    // As in ttnn, one number stands for a list of it, or for each side.
    const bool is_single = std::integral<typename Value::value_type> && !node.is_list();
    const std::vector<JsonNode> items =
        is_single ? std::vector(std::max<std::size_t>(1, value.size()), node) : node.items();
    if constexpr (requires { value.resize(0); }) value.resize(items.size());
    if (items.size() != value.size())
      node.fail(fmt::format("expected a list of {} numbers", value.size()));
    for (std::size_t i = 0; i < items.size(); ++i) read_value(items[i], value[i]);
  } else if constexpr (NamedEnum<Value>) {
    value = static_cast<Value>(node.choice(names_of(value)));
  } else if constexpr (std::same_as<Value, Core>) {
    const std::vector<JsonNode> sides =
        node.is_object() ? std::vector{node.at("x"), node.at("y")} : node.items();
    if (sides.size() != 2) node.fail("expected a list of two numbers");
    value = {sides[0].small_integer(1, kWidestGrid), sides[1].small_integer(1, kWidestGrid)};
  } else if constexpr (std::same_as<Value, std::string>) {
    value = node.text();
  } else if constexpr (std::same_as<Value, bool>) {
    value = node.flag();
  } else {
    value = node.integer(-std::int64_t{UINT32_MAX}, UINT32_MAX);
  }
}

template <class Value>
Json json_of(const Value& value) {
  if constexpr (Described<Value>) {
    Json object = Json::object();
    for_each_field(value, [&](std::size_t i, const auto& field) {
      if (Json item = json_of(field); !item.empty()) object[keys_of<Value>()[i]] = std::move(item);
    });
    return object;
  } else if constexpr (Optional<Value>) {
    return value ? json_of(*value) : Json();
  } else if constexpr (List<Value>) {
    Json items = Json::array();
    for (const auto& item : value) items.push_back(json_of(item));
    return items;
  } else if constexpr (NamedEnum<Value>) {
    return name_of(value);
  } else if constexpr (std::same_as<Value, Core>) {
    return {value.column, value.row};
  } else {
    return value;
  }
}

}  // namespace npe::detail::inline support
