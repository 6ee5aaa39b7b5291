#include "writers/packed_lists.hpp"

#include <fmt/format.h>
#include <zstd.h>

#include <cstring>
#include <new>

#include "support/fields.hpp"

namespace npe::detail::writers {
namespace {

auto lists_of(OpResult& op) {
  return std::tie(op.transfer_sizes, op.nocs, op.chips, op.links, op.nius, op.dram_channels,
                  op.ethernet_links, op.zones, op.processors);
}

// `copy(address, bytes)` either saves or restores those bytes, so one walk serves both ways.
template <class Value, class Copy>
void walk(Value& value, const Copy& copy) {
  if constexpr (Described<Value>) {
    for_each_field(value, [&](std::size_t /*index*/, auto& field) { walk(field, copy); });
  } else if constexpr (Optional<Value>) {
    bool is_given = value.has_value();
    walk(is_given, copy);
    if (is_given) walk(value ? *value : value.emplace(), copy);
  } else if constexpr (requires { value.resize(0); }) {
    auto size = static_cast<std::uint32_t>(value.size());
    walk(size, copy);
    value.resize(size);
    if constexpr (std::is_same_v<Value, std::string>) {
      copy(value.data(), size);
    } else {
      for (auto& item : value) walk(item, copy);
    }
  } else {
    static_assert(std::is_scalar_v<Value>);
    copy(&value, sizeof value);
  }
}

}  // namespace

std::string pack_lists(OpResult& op) {
  fmt::memory_buffer bytes;
  const auto save = [&](const void* from, std::size_t size) {
    bytes.resize(bytes.size() + size);
    std::memcpy(bytes.end() - size, from, size);
  };
  std::apply([&](auto&... list) { ((walk(list, save), list.resize(0)), ...); }, lists_of(op));
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t size =
      ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), 1);
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  return packed.substr(0, size);
}

void unpack_lists(std::string_view packed, OpResult& op) {
  std::string bytes(ZSTD_getFrameContentSize(packed.data(), packed.size()), '\0');
  if (ZSTD_decompress(bytes.data(), bytes.size(), packed.data(), packed.size()) != bytes.size())
    throw std::bad_alloc();
  const char* next = bytes.data();
  const auto restore = [&](void* to, std::size_t size) {
    std::memcpy(to, std::exchange(next, next + size), size);
  };
  std::apply([&](auto&... list) { (walk(list, restore), ...); }, lists_of(op));
}

}  // namespace npe::detail::writers
