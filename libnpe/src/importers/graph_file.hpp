#pragma once

// The `npe-graph` format. docs/formats.md gives its keys.

#include "importers/ops_report.hpp"

namespace npe::detail::importers {

/// Where `npe capture` saves the graph, beside the traces.
constexpr std::string_view kCapturedGraphName = "npe_graph.json";

bool is_graph_file(const std::filesystem::path& file);

/// As a report without times, whose tensors are known. Throws InputError, with the place.
OpsReport read_graph(const std::filesystem::path& file);

/// Gives the calls of a measured run the source lines and the tensors of its graph.
void adopt_graph(const graph::Flow& known, graph::Flow& measured);

/// For each of a graph's calls, the measured call that it is, if that was measured.
std::vector<std::optional<std::int64_t>> pair_calls(const graph::Flow& known,
                                                    const graph::Flow& measured);

}  // namespace npe::detail::importers
