#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/fields.hpp"

// Values that outlive the process, in the user's cache folder. An entry's name is a digest of its
// key and of this build, and its content has a checksum. A folder that cannot be read or written
// only makes the work be done again.
namespace npe::detail::inline support {

/// A digest of the library's sources, configs and compiler.
std::string_view build_id();

/// 32 hexadecimal digits.
std::string digest_of(std::string_view bytes);

/// These throw InputError if NPE_CACHE_MB is no whole number.
std::optional<std::string> load_from_cache(std::string_view key);
void store_in_cache(std::string_view key, std::string_view bytes);

/// Undoes append_bytes() of this build, from the front of `bytes`.
template <class Value, class Other = NoOtherTypes>
void take_bytes(Value& value, std::string_view& bytes, const Other& other = {}) {
  if constexpr (std::invocable<Other, Value&, std::string_view&>) {
    other(value, bytes);
  } else if constexpr (Described<Value>) {
    for_each_field(value,
                   [&](std::size_t /*index*/, auto& field) { take_bytes(field, bytes, other); });
  } else if constexpr (Optional<Value>) {
    bool is_there = false;
    take_bytes(is_there, bytes);
    value.reset();
    if (is_there) take_bytes(value.emplace(), bytes, other);
  } else if constexpr (requires { value.second; }) {
    take_bytes(value.first, bytes, other);
    take_bytes(value.second, bytes, other);
  } else if constexpr (requires { typename Value::mapped_type; }) {
    std::vector<std::pair<typename Value::key_type, typename Value::mapped_type>> items;
    take_bytes(items, bytes, other);
    value = {items.begin(), items.end()};
  } else if constexpr (requires { value.size(); }) {
    std::size_t size = 0;
    take_bytes(size, bytes);
    if constexpr (requires { value.resize(0); }) value.resize(std::min(size, bytes.size()));
    for (auto& item : value) take_bytes(item, bytes, other);
  } else {
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof value));
  }
}

template <class Value, class Other = NoOtherTypes>
std::optional<Value> load_value(std::string_view key, const Other& other = {}) {
  const std::optional<std::string> stored = load_from_cache(key);
  if (!stored) return std::nullopt;
  std::string_view bytes = *stored;
  Value value;
  take_bytes(value, bytes, other);
  return value;
}

template <class Value, class Other = NoOtherTypes>
void store_value(std::string_view key, const Value& value, const Other& other = {}) {
  std::string bytes;
  append_bytes(value, bytes, other);
  store_in_cache(key, bytes);
}

}  // namespace npe::detail::inline support
