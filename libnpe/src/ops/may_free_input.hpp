#pragma once

namespace npe::detail::ops {

/// A second base for a call of several device ops that can free its first input on the way, so that
/// its later ops have that room in L1. Its other inputs are prepared in DRAM.
class MayFreeInput {
 public:
  virtual ~MayFreeInput() = default;
  virtual bool frees_input() const = 0;
};

}  // namespace npe::detail::ops
