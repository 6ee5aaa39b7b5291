#pragma once

#include "ops/op.hpp"

// The `npe-op` format. docs/ops.md gives its keys.
namespace npe::detail::ops {

/// Throws InputError, with the place and the cause.
Op read_op(const JsonNode& root);
/// The device that the file names, else an N150. A config's path starts from `folder`.
std::string device_named(const JsonNode& root, const std::filesystem::path& folder = {});

Json op_document(const Op& op, const npe::Target& target);

}  // namespace npe::detail::ops
