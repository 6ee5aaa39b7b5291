#pragma once

#include "npe/op.hpp"

namespace npe::detail::ops {

/// Of "dram", "l1", "height", "width" or "block". Its shards are left open.
MemoryConfig memory_named(std::string_view name);

/// Whether it changes a call's tensors or configs.
bool changes_call(const Change& change);
/// Whether it puts tensors into shards.
bool is_sharding(const Change& change);
/// Throws InputError for a value that no op could take.
void check_call_change(const Change& change);
/// Takes the change's device and constants too, and leaves out what it does to transfers.
npe::Op changed_op(const npe::Op& op, const Change& change);

/// Whether a key of Change::config is one of attention's. The others are a matmul's.
inline bool is_attention_key(std::string_view key) {
  return key == "q_chunk_size" || key == "k_chunk_size";
}

}  // namespace npe::detail::ops
