#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "support/warnings.hpp"

namespace npe::detail::trace {

/// From an ops report: how long all kernels ran, and the longest compute thread.
struct ReportedDurations {
  double kernel_ns = 0;
  double compute_ns = 0;
};

struct OpFile {
  std::filesystem::path path;
  std::optional<int> chip;
  std::optional<std::int64_t> run_host_id;
  std::optional<ReportedDurations> durations = std::nullopt;
};

/// The files of one op, as far as their names tell.
struct OpFiles {
  std::string name;  ///< Empty if the file names hold none.
  std::optional<std::int64_t> id;
  std::optional<std::uint64_t> metal_trace_id;
  std::vector<OpFile> files;
  Warnings warnings;
};

enum class Grouping : std::uint8_t {
  by_id,     ///< One op per op id and Metal trace replay.
  by_order,  ///< Each chip's n-th program forms one op, labelled with the largest id.
};

struct RunFolder {
  std::filesystem::path folder;  ///< Where the side files are.
  std::vector<OpFiles> ops;      ///< In the order of execution.
};

/// Finds the ops under a path. Throws InputError if there are none.
RunFolder find_ops(const std::filesystem::path& path, Grouping grouping = Grouping::by_id);

}  // namespace npe::detail::trace
