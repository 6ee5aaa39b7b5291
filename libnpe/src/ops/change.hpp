#pragma once

#include "ops/op.hpp"

namespace npe::detail::ops {

/// Of "dram", "l1", "height", "width", "block" or "dram-width". The cores, the size of a shard and
/// "col_major" may follow, each after a colon. Throws InputError.
MemoryConfig memory_named(std::string_view text);
/// The reverse.
std::string memory_name(const MemoryConfig& memory);

/// Whether it changes a call's tensors or configs.
bool changes_call(const Change& change);
/// Whether it puts tensors into shards.
bool is_sharding(const Change& change);
/// Throws InputError for a value that no op could take.
void check_call_change(const Change& change);
/// With the change's device and constants.
npe::Target changed_target(const npe::Target& before, const Change& change);
/// Takes the change's device and constants too, and leaves out what it does to transfers.
npe::Op changed_op(const npe::Op& op, const Change& change);

/// Whether it has a key of Change::config that an op of this signature takes.
bool has_config_for(const Change& change, const Signature& signature);
/// Its value for a key of Change::config, in any letter case.
std::optional<std::int64_t> config_value(const Change& change, std::string_view key);

}  // namespace npe::detail::ops
