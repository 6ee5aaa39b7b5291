// A memory config as one word of a command.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <charconv>

#include "ops/change.hpp"
#include "support/fields.hpp"

namespace npe::detail::ops {
namespace {

// The numbers of `text`, which has exactly these letters between them.
std::vector<int> numbers_between(std::string_view text, std::string_view letters) {
  std::vector<int> numbers(letters.size() + 1);
  const char* next = text.data();
  const char* const end = next + text.size();
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const auto [stop, error] = std::from_chars(next, end, numbers[i]);
    const bool goes_on = i < letters.size() ? stop != end && *stop == letters[i] : stop == end;
    if (error != std::errc() || !goes_on) {
      throw InputError(fmt::format(
          "'{:.40}' is none of cores such as 8x4 or 0,0-7,2+0,3-3,3, a shard such as 32x128, and "
          "col_major",
          text));
    }
    next = stop == end ? end : stop + 1;
  }
  return numbers;
}

std::vector<CoreRange> ranges_named(const std::string& text) {
  if (text.find(',') == std::string::npos) {
    const std::vector<int> sides = numbers_between(text, "x");
    return {{{}, {std::max(0, sides[0]) - 1, std::max(0, sides[1]) - 1}}};
  }
  std::vector<std::string> parts;
  boost::split(parts, text, boost::is_any_of("+"));
  std::vector<CoreRange> ranges;
  for (const std::string& part : parts) {
    const std::vector<int> at = numbers_between(part, ",-,");
    ranges.push_back({{at[0], at[1]}, {at[2], at[3]}});
  }
  return ranges;
}

}  // namespace

MemoryConfig memory_named(std::string_view text) {
  std::vector<std::string> parts;
  boost::split(parts, text, boost::is_any_of(":"));
  const std::size_t kind = position_among(parts[0], {"dram", "l1", "height", "width", "block",
                                                     "dram-height", "dram-width", "dram-block"});
  MemoryConfig memory{kind >= 1 && kind <= 4,
                      static_cast<Sharding>(kind < 2 ? 0 : 1 + ((kind - 2) % 3))};
  memory.by_columns = parts.size() > 1 && parts.back() == "col_major";
  if (memory.by_columns) parts.pop_back();
  if (parts.size() > (kind < 2 ? 1 : 3) || (kind < 2 && memory.by_columns))
    throw InputError(fmt::format("'{:.60}' is not of the form l1, or height:8x8:128x64", text));
  if (parts.size() > 1) memory.cores = ranges_named(parts[1]);
  if (parts.size() > 2) {
    const std::vector<int> sides = numbers_between(parts[2], "x");
    if (std::ranges::min(sides) < 1) throw InputError("a shard's sides are at least 1");
    std::tie(memory.shard_height, memory.shard_width) = std::tie(sides[0], sides[1]);
  }
  return memory;
}

std::string memory_name(const MemoryConfig& memory) {
  if (memory.sharding == Sharding::interleaved) return memory.is_l1 ? "l1" : "dram";
  std::vector<std::string> ranges;
  ranges.reserve(memory.cores.size());
  for (const auto& [first, last] : memory.cores) {
    ranges.push_back(
        memory.cores.size() == 1 && first == Core{}
            ? fmt::format("{}x{}", last.column + 1, last.row + 1)
            : fmt::format("{},{}-{},{}", first.column, first.row, last.column, last.row));
  }
  std::string text = fmt::format("{}{}", memory.is_l1 ? "" : "dram-", name_of(memory.sharding));
  if (!ranges.empty()) text += fmt::format(":{}", fmt::join(ranges, "+"));
  if (!ranges.empty() && memory.shard_height > 0)
    text += fmt::format(":{}x{}", memory.shard_height, memory.shard_width);
  return text + (memory.by_columns ? ":col_major" : "");
}

}  // namespace npe::detail::ops
