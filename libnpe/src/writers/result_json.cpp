#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "npe/result.hpp"
#include "support/fields.hpp"
#include "support/parallel.hpp"
#include "writers/results.hpp"
#include "writers/text_sink.hpp"

namespace npe::detail::writers {
namespace {

void write_text(std::string& out, std::string_view text) {
  const bool is_plain = std::ranges::all_of(text, [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  });
  if (is_plain) {
    out.append("\"").append(text).append("\"");
  } else {
    out += json_string(text);
  }
}

// A whole number keeps its point, so that readers give every row the same type.
std::string number_text(double value) {
  if (!std::isfinite(value)) return "null";
  return value == std::floor(value) ? fmt::format("{:.1f}", value) : fmt::format("{}", value);
}

template <class Value>
void write_json(std::string& out, const Value& value) {
  if constexpr (Described<Value>) {
    const std::vector<std::string>& keys = keys_of<Value>();
    for_each_field(value, [&](std::size_t index, const auto& field) {
      out.append(index == 0 ? "{\"" : ",\"").append(keys[index]).append("\":");
      write_json(out, field);
    });
    out += '}';
  } else if constexpr (List<Value>) {
    out += '[';
    for (const auto& item : value) {
      if (&item != value.data()) out += ',';
      write_json(out, item);
    }
    out += ']';
  } else if constexpr (Optional<Value>) {
    value ? write_json(out, *value) : void(out += "null");
  } else if constexpr (NamedEnum<Value>) {
    write_text(out, name_of(value));
  } else if constexpr (std::is_same_v<Value, std::string>) {
    write_text(out, value);
  } else if constexpr (std::is_same_v<Value, bool>) {
    out += value ? "true" : "false";
  } else if constexpr (std::is_floating_point_v<Value>) {
    out += number_text(value);
  } else if constexpr (std::is_enum_v<Value>) {
    write_json(out, static_cast<int>(value));
  } else {
    out += fmt::format_int(value).c_str();
  }
}

}  // namespace

std::string json_line(const OpResult& op) {
  std::string line;
  write_json(line, op);
  return line;
}

// One op to a line.
std::string result_document(const std::vector<std::string>& lines, const Analysis& rest) {
  std::string text = fmt::format(R"({{"schema_version":{},"ops":[)", kResultSchemaVersion);
  for (const std::string& line : lines)
    text.append(&line == lines.data() ? "\n" : ",\n").append(line);
  text += "\n],\"errors\":";
  write_json(text, rest.errors);
  if (rest.unmodelled) write_json(text += ",\"unmodelled\":", *rest.unmodelled);
  if (rest.run) write_json(text += ",\n\"run\":", *rest.run);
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
