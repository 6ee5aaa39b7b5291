#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>

#include "graph/op_set.hpp"
#include "run/loaded_op.hpp"
#include "support/json_node.hpp"
#include "trace/device_log_reader.hpp"
#include "trace/folder.hpp"
#include "trace/side_files.hpp"
#include "trace/survey.hpp"

namespace npe::detail::analysis {

/// What an npe::Trace holds.
struct LoadedTrace {
  trace::Trace trace;
  device::System system;
  run::OpLabel label;
  std::shared_ptr<trace::RunSurvey> run_survey;
  std::vector<program::Neighbour> neighbours = {};  // NOLINT(readability-redundant-member-init)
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
        survey_(std::make_shared<trace::RunSurvey>(folder)) {}

  /// Empty if only coordinates can tell.
  std::string arch() const { return chooser_.known() ? chooser_.known()->device.arch : ""; }

  LoadedTrace read_trace(const trace::OpFiles& files, const Control& control) const;
  /// A trace, a workload, a program or an op file.
  npe::Program load(const trace::OpFiles& files, Replay replay, const RunOptions& options,
                    const Control& control, std::span<const graph::Neighbour> near = {}) const;
  npe::Program load_workload(const JsonNode& root, const trace::OpFiles& files) const;

 private:
  void add_if_beside(const trace::OpFiles& files, Replay replay, const Control& control,
                     LoadedTrace& own) const;
  npe::Program load_op(const JsonNode& root, const trace::OpFiles& files) const;
  npe::Program load_program(const JsonNode& root, const trace::OpFiles& files) const;

  ReadOptions options_;
  trace::SystemChooser chooser_;
  trace::DeviceLogReader log_;
  std::shared_ptr<trace::RunSurvey> survey_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, npe::Target> targets_;  // By the names that op files give.
};

run::OpLabel label_of(const trace::OpFiles& files, const std::string& name_if_none = "");

npe::Program reconstruct_op(LoadedTrace loaded, Replay replay, const RunOptions& options,
                            const Control& control);

}  // namespace npe::detail::analysis
