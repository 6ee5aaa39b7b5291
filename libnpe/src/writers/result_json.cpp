#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>

#include "npe/result.hpp"
#include "support/fields.hpp"
#include "support/parallel.hpp"
#include "writers/results.hpp"
#include "writers/text_sink.hpp"

namespace npe::detail::writers {
namespace {

// A result has thousands of short fields, and std::string makes a call to append each piece.
using JsonText = fmt::basic_memory_buffer<char, 1>;

[[gnu::always_inline]] inline void put(JsonText& out, std::string_view text) {
  const std::size_t size = out.size();
  out.resize(size + text.size());
  std::memcpy(out.data() + size, text.data(), text.size());
}

void write_text(JsonText& out, std::string_view text) {
  const bool is_plain = std::ranges::all_of(text, [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  });
  if (!is_plain) return put(out, json_string(text));
  out.push_back('"');
  put(out, text);
  out.push_back('"');
}

// A whole number keeps its point, so that readers give every row the same type.
void write_number(JsonText& out, double value) {
  if (!std::isfinite(value)) return put(out, "null");
  if (value == std::floor(value)) {
    fmt::format_to(fmt::appender(out), "{:.1f}", value);
  } else {
    fmt::format_to(fmt::appender(out), FMT_COMPILE("{}"), value);
  }
}

// Each key with all that stands around it.
template <Described Struct>
const std::vector<std::string>& openings_of() {
  static const std::vector<std::string> kOpenings = [] {
    std::vector<std::string> all;
    for (const std::string& key : keys_of<Struct>())
      all.push_back((all.empty() ? "{\"" : ",\"") + key + "\":");
    return all;
  }();
  return kOpenings;
}

template <class Value>
void write_json(JsonText& out, const Value& value) {
  if constexpr (Described<Value>) {
    const std::vector<std::string>& openings = openings_of<Value>();
    for_each_field(value, [&](std::size_t index, const auto& field) {
      put(out, openings[index]);
      write_json(out, field);
    });
    out.push_back('}');
  } else if constexpr (List<Value>) {
    out.push_back('[');
    for (const auto& item : value) {
      if (&item != value.data()) out.push_back(',');
      write_json(out, item);
    }
    out.push_back(']');
  } else if constexpr (Optional<Value>) {
    value ? write_json(out, *value) : put(out, "null");
  } else if constexpr (NamedEnum<Value>) {
    write_text(out, name_of(value));
  } else if constexpr (std::is_same_v<Value, std::string>) {
    write_text(out, value);
  } else if constexpr (std::is_same_v<Value, bool>) {
    put(out, value ? "true" : "false");
  } else if constexpr (std::is_floating_point_v<Value>) {
    write_number(out, value);
  } else if constexpr (std::is_enum_v<Value>) {
    write_json(out, static_cast<int>(value));
  } else {
    constexpr std::size_t kLongestNumber = 20;
    out.reserve(out.size() + kLongestNumber);
    out.resize(std::to_chars(out.end(), out.end() + kLongestNumber, value).ptr - out.data());
  }
}

template <class Value>
std::string json_of(const Value& value) {
  constexpr std::size_t kUsualBytes = 1 << 16;
  JsonText out;
  out.reserve(kUsualBytes);
  write_json(out, value);
  return fmt::to_string(out);
}

}  // namespace

std::string json_line(const OpResult& op) { return json_of(op); }

// One op to a line.
std::string result_document(const std::vector<std::string>& lines, const Analysis& rest) {
  std::string text = fmt::format(R"({{"schema_version":{},"ops":[)", kResultSchemaVersion);
  for (const std::string& line : lines)
    text.append(&line == lines.data() ? "\n" : ",\n").append(line);
  text += "\n],\"errors\":" + json_of(rest.errors);
  if (rest.unmodelled) text += ",\"unmodelled\":" + json_of(*rest.unmodelled);
  if (rest.run) text += ",\n\"run\":" + json_of(*rest.run);
  return text += "}\n";
}

}  // namespace npe::detail::writers

std::string npe::to_json(const Analysis& analysis, std::size_t most_links, int jobs) {
  std::vector<std::string> lines(analysis.ops.size());
  detail::run_parallel(lines.size(), {jobs}, [&](std::size_t i, const Control& /*own*/) {
    OpResult op = analysis.ops[i];
    for (auto* links : {&op.links, &op.nius}) {
      op.lists_all_links &= links->size() <= most_links;
      links->resize(std::min(links->size(), most_links));
    }
    lines[i] = detail::writers::json_line(op);
  });
  return detail::writers::result_document(lines, analysis);
}
