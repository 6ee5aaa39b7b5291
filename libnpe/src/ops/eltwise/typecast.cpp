// The packer converts between floats. Integers need the vector engine.

#include "ops/definition.hpp"
#include "ops/eltwise/by_page.hpp"

namespace npe::detail::ops {

struct Typecast : Definition<Typecast> {
  static Signature describe() {
    return {.functions = {"typecast"},
            .op_codes = {{"typecast", "typecast"}},
            .suits_shards = true,
            .keeps_types = true,
            .family = "eltwise"};
  }

  void check(const DeviceOp& op) const override {
    require(op.inputs[0].memory.sharding == op.output().memory.sharding,
            "typecast needs its input and its output sharded alike, or both interleaved");
  }

  void lower(KernelSet& kernels) const override {
    const bool to_integer = kernels.output().type >= DataType::int32;
    Pass pass = tile_pass(kernels);
    if (to_integer || kernels.inputs[0].type >= DataType::int32)
      pass.vector_cycles = kernels.cost(to_integer ? "vector.to_integer" : "vector.from_integer");
    ByPage{{pass}, CoreOrder::by_columns}.lower(kernels);
  }
};

template std::shared_ptr<const Attributes> defaults_of<Typecast>();

}  // namespace npe::detail::ops
