#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "npe/result.hpp"
#include "support/fields.hpp"

namespace npe::detail::writers {

constexpr int kResultSchemaVersion = 1;

/// To four decimals, which keeps documents short and is far below the model's error.
template <class Value>
void round_figures(Value& value) {
  if constexpr (Described<Value>) {
    for_each_field(value, [](std::size_t /*index*/, auto& field) { round_figures(field); });
  } else if constexpr (List<Value>) {
    for (auto& item : value) round_figures(item);
  } else if constexpr (Optional<Value>) {
    if (value) round_figures(*value);
  } else if constexpr (std::is_floating_point_v<Value>) {
    value = std::round(value * 1e4) / 1e4;
  }
}

/// The document is made in two steps, so that only one op at a time need exist as a struct.
std::string json_line(const OpResult& op);
/// `rest` has all but the ops.
std::string result_document(const std::vector<std::string>& lines, const Analysis& rest);

}  // namespace npe::detail::writers
