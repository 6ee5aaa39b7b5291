#pragma once

#include <simdjson.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <stop_token>

namespace npe::detail {

using RecordVisitor = std::function<void(simdjson::dom::element record, std::uint32_t index)>;

constexpr std::size_t kDefaultBlockBytes = std::size_t{1} << 17U;  // Stays in the L2 cache.

/// Visits each element of a file that is one JSON array, holding only a block of it in memory.
/// Throws an InputError that names the record and the line at which the JSON breaks.
void for_each_record(const std::filesystem::path& file, const RecordVisitor& visit,
                     const std::stop_token& stop, std::size_t block_bytes = kDefaultBlockBytes);

/// Whether the file starts like a JSON object, as workloads and programs do and traces do not.
bool holds_json_object(const std::filesystem::path& file);

}  // namespace npe::detail
