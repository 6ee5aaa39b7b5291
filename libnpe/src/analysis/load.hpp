#pragma once

#include <filesystem>
#include <optional>

#include "run/loaded_op.hpp"
#include "support/json_node.hpp"
#include "trace/device_log.hpp"
#include "trace/folder.hpp"
#include "trace/side_files.hpp"
#include "trace/survey.hpp"

namespace npe::detail {

/// What an npe::Trace holds.
struct LoadedTrace {
  Trace trace;
  System system;
  OpLabel label;
  std::shared_ptr<RunSurvey> run_survey;
};

/// Reads the ops of one folder, whose side files it reads once. Safe to share between threads.
class Loader {
 public:
  /// An empty `topology_file` means the folder's own.
  Loader(const std::filesystem::path& folder, const ReadOptions& options,
         const std::filesystem::path& topology_file = {})
      : options_(options),
        chooser_(folder, options.device ? &options.device->data() : nullptr, topology_file),
        log_(folder / "profile_log_device.csv"),
        survey_(std::make_shared<RunSurvey>(folder)) {}

  /// Empty if only coordinates can tell.
  std::string arch() const { return chooser_.known() ? chooser_.known()->device.arch : ""; }

  LoadedTrace read_trace(const OpFiles& files, const Control& control) const;
  /// A trace, a workload, a program or an op file.
  npe::Program load(const OpFiles& files, Replay replay, const RunOptions& options,
                    const Control& control) const;
  npe::Program load_workload(const JsonNode& root, const OpFiles& files) const;

  /// The op of a report's row.
  npe::Program load_call(const Json& document, const OpFiles& files, bool has_run) const;

 private:
  npe::Program load_program(const JsonNode& root, const OpFiles& files) const;

  ReadOptions options_;
  SystemChooser chooser_;
  DeviceLog log_;
  std::shared_ptr<RunSurvey> survey_;
};

npe::Program reconstruct_op(LoadedTrace loaded, Replay replay, const RunOptions& options,
                            const Control& control);

}  // namespace npe::detail
