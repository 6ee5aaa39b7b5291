#pragma once

#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "npe/pipeline.hpp"
#include "support/text.hpp"

// Walks the structs that describe themselves with NPE_FIELDS.
namespace npe::detail::inline support {

template <class Value>
concept Described = requires { Value::kFieldList; };

template <class Value>
concept Optional = requires(Value value) { value.has_value(); };

/// A vector or an array, but no text and no map.
template <class Value>
concept List = requires(Value value) { value.data(); } && !requires(Value value) { value.c_str(); };

/// The names of an enum's values in files and in Python. An enum without any is a number there.
inline const std::vector<std::string_view>& names_of(Model /*any*/) {
  static const std::vector<std::string_view> kNames{"fast", "detailed", "none"};
  return kNames;
}
inline const std::vector<std::string_view>& names_of(Replay /*any*/) {
  static const std::vector<std::string_view> kNames{"closed", "recorded"};
  return kNames;
}
inline const std::vector<std::string_view>& names_of(TransferKind /*any*/) {
  static const std::vector<std::string_view> kNames{"read", "write", "multicast", "send"};
  return kNames;
}
inline const std::vector<std::string_view>& names_of(Dialect /*any*/) {
  static const std::vector<std::string_view> kNames{"complete", "current"};
  return kNames;
}
inline const std::vector<std::string_view>& names_of(Remap /*any*/) {
  static const std::vector<std::string_view> kNames{"transpose", "flip-x", "flip-y",
                                                    "beside-banks"};
  return kNames;
}

inline const std::vector<std::string_view>& names_of(DataType /*any*/) {
  static const std::vector<std::string_view> kNames{"bfloat16", "bfloat8_b", "bfloat4_b", "float32",
                                                    "int32",    "uint32",    "uint16",    "uint8"};
  return kNames;
}
inline const std::vector<std::string_view>& names_of(Sharding /*any*/) {
  static const std::vector<std::string_view> kNames{"interleaved", "height", "width", "block"};
  return kNames;
}

template <class Value>
concept NamedEnum = requires(Value value) { names_of(value); };

template <NamedEnum Enum>
std::string_view name_of(Enum value) {
  return names_of(value)[static_cast<std::size_t>(value)];
}

/// In any letter case. Throws InputError.
template <NamedEnum Enum>
Enum value_named(std::string_view name) {
  return static_cast<Enum>(position_among(name, names_of(Enum{})));
}

std::vector<std::string> keys_in(std::string_view field_list);

template <Described Struct>
const std::vector<std::string>& keys_of() {
  static const std::vector<std::string> kKeys = keys_in(Struct::kFieldList);
  return kKeys;
}

/// Calls `visit(index into keys_of(), field)` for each field.
template <class Struct, class Visit>
void for_each_field(Struct& value, const Visit& visit) {
  std::size_t index = 0;
  std::apply([&](auto&... field) { (visit(index++, field), ...); }, value.fields());
}

struct NoOtherTypes {};

/// Equal values append equal bytes, and unequal ones do not. `other` appends the types that it can
/// be called with.
template <class Value, class Other = NoOtherTypes>
void append_bytes(const Value& value, std::string& bytes, const Other& other = {}) {
  if constexpr (std::invocable<Other, const Value&, std::string&>) {
    other(value, bytes);
  } else if constexpr (Described<Value>) {
    for_each_field(value, [&](std::size_t /*index*/, const auto& field) {
      append_bytes(field, bytes, other);
    });
  } else if constexpr (Optional<Value>) {
    append_bytes(value.has_value(), bytes);
    if (value) append_bytes(*value, bytes, other);
  } else if constexpr (requires { value.second; }) {
    append_bytes(value.first, bytes, other);
    append_bytes(value.second, bytes, other);
  } else if constexpr (requires { value.size(); }) {
    append_bytes(value.size(), bytes);
    for (const auto& item : value) append_bytes(item, bytes, other);
  } else {
    static_assert(std::has_unique_object_representations_v<Value> || std::floating_point<Value>);
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
}

}  // namespace npe::detail::inline support
