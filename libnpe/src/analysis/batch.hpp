#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "npe/pipeline.hpp"
#include "support/parallel.hpp"
#include "trace/folder.hpp"

// What taking many ops through the pipeline needs, in C++ and in Python.
namespace npe::detail::analysis {

/// Runs `work` for each op on threads, the largest first. What it reports is that op's progress.
void for_each_op(const std::vector<const trace::OpFiles*>& ops, const Control& control,
                 const Task& work);

/// Ops of about one size, which are one task.
struct Bundle {
  const trace::OpFiles* first = nullptr;
  std::size_t count = 1;
};

/// Likewise. A bundle that is a large part of all the work gets as large a part of the threads.
void for_each_bundle(const std::vector<Bundle>& bundles, const Control& control, const Task& work);

/// The message then begins with the file that it is about.
OpError error_of(const trace::OpFiles& op, std::string_view message);

/// A folder of ttnn-visualizer timelines. Different ops may be written at once.
class TimelineFolder {
 public:
  TimelineFolder(std::filesystem::path folder, const std::vector<trace::OpFiles>& ops,
                 const TimelineOptions& options);

  /// Returns the file's name.
  std::string write(std::size_t index, const npe::Run& run, const Control& control);
  /// Lists the timelines that were written.
  void write_manifest() const;

 private:
  std::filesystem::path folder_;
  std::vector<trace::OpFiles> ops_;
  TimelineOptions options_;
  std::vector<std::string> suffixes_;
  std::vector<std::string> written_;
};

}  // namespace npe::detail::analysis
