#pragma once

#include "npe/tensor.hpp"
#include "support/json_node.hpp"

// Tensors and memory configs as op files spell them. What is left open is left out.
namespace npe::detail::tensor {

MemoryConfig read_memory(const JsonNode& node);
/// Reads `shape`, `dtype`, `layout` and `memory`, and leaves other keys to the caller.
/// A tensor on the host stands for the one that ttnn makes of it in DRAM.
TensorSpec read_spec(const JsonNode& node, bool may_be_on_host = false);
CoreRange read_core_range(const JsonNode& node);

Json memory_document(const MemoryConfig& memory);
Json spec_document(const TensorSpec& spec);

}  // namespace npe::detail::tensor
