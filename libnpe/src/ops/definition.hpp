#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ops/op.hpp"
#include "ops/reported_call.hpp"
#include "support/json_fields.hpp"
#include "support/text.hpp"

// What the file of an op includes.
namespace npe::detail::ops {

/// The base of each op. `Struct` has a static `describe()`, which gives its Signature. Its
/// NPE_FIELDS, if it has any, are its keys in op files, its keywords in Python and its hash.
template <class Struct>
class Definition : public Attributes {
 public:
  const Signature& signature() const final {
    static const Signature kSignature = Struct::describe();
    return kSignature;
  }
  std::unique_ptr<Attributes> copy() const final { return std::make_unique<Struct>(self()); }
  std::vector<std::string> keys() const final {
    if constexpr (Described<Struct>) return keys_of<Struct>();
    return {};
  }
  void read(const JsonNode& root) final {
    if constexpr (Described<Struct>) read_fields(root, static_cast<Struct&>(*this));
  }
  void write(Json& document) const final {
    if constexpr (Described<Struct>) document.update(json_of(self()));
  }
  void append_content(std::string& content) const final {
    if constexpr (Described<Struct>) append_bytes(self(), content);
  }

 private:
  Definition() = default;
  friend Struct;
  const Struct& self() const { return static_cast<const Struct&>(*this); }
};

template <class Struct>
std::shared_ptr<const Attributes> defaults_of() {
  return std::make_shared<const Struct>();
}

inline void require(bool holds, std::string_view problem) {
  if (!holds) throw InputError(std::string(problem));
}

/// Wormhole's HiFi4 has a fault when it accumulates in float32, so ttnn avoids it there.
inline Fidelity highest_fidelity_with_fp32(const Launch& op) {
  return op.device.arch == "wormhole_b0" ? Fidelity::hifi3 : Fidelity::hifi4;
}

[[noreturn]] inline void refuse_shapes(const TensorSpec& a, const TensorSpec& b,
                                       std::string_view problem) {
  throw InputError(fmt::format("the shapes {} and {} {}", a.shape, b.shape, problem));
}

/// Of all but the last `kept` dimensions, which are left 0.
inline Shape broadcast_shape(const TensorSpec& a, const TensorSpec& b, std::size_t kept = 0) {
  Shape shape(std::max(a.shape.size(), b.shape.size()));
  for (std::size_t dim = kept; dim < shape.size(); ++dim) {
    if (a.side(dim) != b.side(dim) && a.side(dim) != 1 && b.side(dim) != 1)
      refuse_shapes(a, b, fmt::format("differ in dimension -{}, and neither is 1 there", dim + 1));
    shape[shape.size() - 1 - dim] = std::max(a.side(dim), b.side(dim));
  }
  return shape;
}

}  // namespace npe::detail::ops
