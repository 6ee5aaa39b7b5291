#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "npe/tensor.hpp"

namespace npe::detail::ops {

/// A value as ttnn prints it, such as `Config(grid=(x=8;y=8);act=UnaryOpType::RELU)`. It refers to
/// its text, which must outlive it. The grammar is:
///
///   items := (separator | [atom ("=" | ":")] atom)*     Separators are ";", "," and spaces.
///   atom  := word [group] | group | quoted items        A word may hold "::" and "<...>".
///   group := "(" items ")" | "[" items "]" | "{" items "}"
///
/// ttnn leaves some brackets open, so one that closes an outer group closes those inside it too.
struct Printed {
  /// Throws InputError if groups are nested too deeply. Any other text is some value.
  static Printed parse(std::string_view text);

  /// The item of that key, or an empty value.
  const Printed& operator[](std::string_view name) const;
  /// The same at any depth, the first in the text.
  const Printed& find(std::string_view name) const;
  /// Calls `visit` with this value and all within it, in the order of the text.
  template <class Visit>
  void for_each(const Visit& visit) const {
    visit(*this);
    for (const Printed& item : items) item.for_each(visit);
  }

  /// Whether it is there, and is no `std::nullopt`.
  explicit operator bool() const {
    return !items.empty() || (!word.empty() && name() != "nullopt");
  }
  /// `relu` for `UnaryOpType::RELU`.
  std::string name() const;
  std::optional<std::int64_t> integer() const;
  std::optional<bool> flag() const;
  /// Of `(x=8;y=4)` or `8-4`.
  std::optional<Core> core() const;
  // All that it holds, at any depth.
  std::vector<std::int64_t> integers() const;
  std::vector<Core> cores() const;
  /// Of a MemoryConfig that has shards.
  std::optional<MemoryConfig> sharded_memory() const;

  std::string_view key;
  std::string_view word;
  std::vector<Printed> items;
};

}  // namespace npe::detail::ops
