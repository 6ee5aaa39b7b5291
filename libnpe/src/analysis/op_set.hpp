#pragma once

#include <map>
#include <mutex>

#include "analysis/load.hpp"
#include "analysis/repeated_calls.hpp"
#include "graph/op_set.hpp"
#include "importers/ops_report.hpp"

namespace npe::detail::analysis {

/// Where the ops of a run that have files are loaded from. Safe to share between threads.
struct Sources {
  Sources(const std::filesystem::path& place, const ReadOptions& reading)
      : folder(place), options(reading), loader(place, reading) {}

  std::filesystem::path folder;
  ReadOptions options;
  Loader loader;
  std::optional<importers::OpsReport> report;  ///< Of a traced run.
  std::optional<importers::OpsReport> graph;   ///< Of one that `npe capture` made.
  // Its rows' ops by their calls. They are modelled when a change first needs one.
  mutable std::once_flag modelling;
  mutable graph::OpSet models;
};

/// What an npe::OpSet holds.
struct LoadedOps {
  graph::OpSet set;
  std::shared_ptr<const Sources> sources;
  std::shared_ptr<const graph::OpSet> whole = nullptr;  ///< Before any selection.
  std::shared_ptr<RepeatedCalls> repeats = std::make_shared<RepeatedCalls>();  ///< Of traces.

  /// A trace shows no tensors, so changing them takes the model of the op's row in the report.
  /// Returns none if these changes do without, and throws InputError if the row has no model.
  std::optional<npe::Program> model_for(std::size_t index,
                                        const std::vector<Change>& changes) const;
  /// Some of the ops, with their own calls and nothing else of the run. `with_models`, each has
  /// what model_for() needs.
  LoadedOps part(const std::vector<std::size_t>& indices, bool with_models) const;

 private:
  const graph::Node* row_of(const graph::Node& traced) const;
};

}  // namespace npe::detail::analysis
