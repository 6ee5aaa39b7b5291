#include "kernels/launch.hpp"

namespace npe::detail::kernels {

const std::vector<std::string_view>& names_of(Fidelity /*any*/) {
  static const std::vector<std::string_view> kNames{"LoFi", "HiFi2", "HiFi3", "HiFi4"};
  return kNames;
}

const std::vector<std::string_view>& names_of(OlderKernel /*any*/) {
  static const std::vector<std::string_view> kNames{"barrier-per-write", "barrier-per-page",
                                                    "filled-broadcast",  "untilize-by-rows",
                                                    "slow-untilize",     "whole-heads"};
  return kNames;
}

// A move's output replaces its input.
std::int64_t Launch::l1_tensor_bytes() const {
  std::int64_t bytes = 0;
  for (const Input& input : inputs) bytes += input.l1_bytes(area(grid));
  for (const Output& one : outputs)
    bytes += one.updated_input || function == "move" ? 0 : one.l1_bytes(area(grid));
  return bytes;
}

}  // namespace npe::detail::kernels
