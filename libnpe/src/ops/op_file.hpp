#pragma once

#include <nlohmann/json.hpp>
#include <string_view>
#include <vector>

#include "ops/op.hpp"
#include "support/json_node.hpp"

// The `npe-op` format. docs/ops.md gives its keys.
namespace npe::detail::ops {

const std::vector<std::string_view>& data_type_names();
const std::vector<std::string_view>& sharding_names();
const std::vector<std::string_view>& fidelity_names();
const std::vector<std::string_view>& matmul_kind_names();

/// The cores that ttnn may use: all but a row or column that dispatches.
Core usual_compute_grid(const device::Device& device);

/// A sharded tensor without a grid or a shard shape is spread evenly over `grid`.
Tensor read_tensor(const JsonNode& node, Core grid);

/// Throws InputError, with the place and the cause.
Op read_op(const JsonNode& root, device::Device device);

Json config_document(const MatmulConfig& config);
/// The document with all that was left to ttnn written out, and the output's shape.
Json resolved_document(Json document, const Op& op);

}  // namespace npe::detail::ops
