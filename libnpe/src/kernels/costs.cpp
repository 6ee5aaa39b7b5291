#include "kernels/costs.hpp"

#include <fmt/format.h>

#include <array>

namespace npe::detail::kernels {
namespace {

// Integers cost what floats of their size do.
std::size_t like_float(DataType type) {
  constexpr std::array kFloats{0, 1, 2, 3, 3, 3, 0, 1};
  return kFloats[static_cast<std::size_t>(type)];
}

}  // namespace

double OpCosts::operator()(std::string_view name) {
  for (const auto& [known, cycles] : used_) {
    if (known == name) return cycles;
  }
  const auto found = costs_.cycles.find("op." + std::string(name));
  if (found != costs_.cycles.end()) return used_.emplace_back(name, found->second).second;
  throw DeviceError(
      fmt::format("the kernel costs for {} lack 'op.{}'; only wormhole_b0 and "
                  "blackhole have the costs of ttnn's kernels built in",
                  op_.device.name, name));
}

double OpCosts::unpack(DataType type) {
  constexpr std::array kNames{"unpack.bfloat16", "unpack.bfloat8_b", "unpack.bfloat4_b",
                              "unpack.float32"};
  return (*this)(kNames[like_float(type)]);
}

double OpCosts::pack(DataType type) {
  constexpr std::array kNames{"pack.bfloat16", "pack.bfloat8_b", "pack.bfloat4_b", "pack.float32"};
  return (*this)(kNames[like_float(type)]);
}

// An approximation looks its result up in a small table.
double OpCosts::vector(VectorWork work) {
  if (work == VectorWork::none) return 0;
  if (work == VectorWork::simple) return (*this)("vector.simple");
  if (op_.approximates) return (*this)("vector.approximate");
  return (*this)(work == VectorWork::compound ? "vector.compound" : "vector.transcendental");
}

double OpCosts::vector_work() {
  double cycles = 0;
  for (const ElementFunction& function : op_.functions) cycles += vector(function.work);
  return cycles;
}

std::set<std::string> OpCosts::used() const {
  std::set<std::string> names;
  for (const auto& [name, cycles] : used_) names.insert("op." + std::string(name));
  return names;
}

}  // namespace npe::detail::kernels
