#pragma once

#include <simdjson.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <vector>

#include "npe/types.hpp"
#include "trace/record_forms.hpp"

namespace npe::detail::trace {

struct RecordVisitor {
  std::function<void(simdjson::dom::element record, std::uint32_t index)> add;
  /// With these three, a record that has the form of an earlier one is not parsed. The first two
  /// are about the record that was just added: whether it may serve as a form, and that form's id.
  std::function<bool()> can_repeat = nullptr;
  std::function<void(std::uint32_t form)> keep = nullptr;
  std::function<void(std::uint32_t form, const BlankValues& values, std::uint32_t index)> repeat =
      nullptr;
};

constexpr std::uintmax_t kMaxFileBytes = std::uintmax_t{64} << 30U;
constexpr std::size_t kDefaultBlockBytes = std::size_t{1} << 16U;  // Stays in the L2 cache.

/// Part of an array: from the '[' or ',' before its first record to the ',' after its last.
struct FilePart {
  std::streamoff first = 0;  ///< 0: the file's start.
  std::streamoff last = -1;  ///< Negative: the file's end.
};

/// Cuts a file into at most `count` parts, at places that look like the end of a trace record.
/// If one is not, reading the part before it fails.
std::vector<FilePart> guess_parts(const std::filesystem::path& file, std::size_t count);

/// Visits each element of a file that is one JSON array, holding only a block of it in memory.
/// Throws an InputError that names the record and the line at which the JSON breaks.
void for_each_record(const std::filesystem::path& file, const RecordVisitor& visit,
                     const Control& control, std::size_t block_bytes = kDefaultBlockBytes,
                     FilePart part = {});

/// Whether the file starts like a JSON object, as workloads and programs do and traces do not.
bool holds_json_object(const std::filesystem::path& file);

}  // namespace npe::detail::trace
