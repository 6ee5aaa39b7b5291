"""A row of tt-metal's performance test of conv2d, as the op that it timed."""

from .. import ops
from .._values.ttnn_objects import Document
from .silicon import Cells

_CARD_OF_CHIP = {"wh": "N150", "bh_p150": "P150"}
_FLAGS = ("enable_activation_reuse", "enable_act_double_buffer", "enable_weights_double_buffer")


def conv_op_document(cells: Cells) -> Document:
    """Only the convolution's own device op, without its halo.

    What the file has no column for is as in the test: a tiled bfloat16 input in DRAM, a bias, no
    slicing, and the windows' tables in DRAM.
    """

    def pair(name: str, lowest: int = 1) -> list[int]:
        return [cells.integer(f"{name}_h", lowest), cells.integer(f"{name}_w", lowest)]

    sizes = {name: cells.integer(name) for name in ("batch_size", "input_height", "input_width")}
    pixels = sizes["batch_size"] * sizes["input_height"] * sizes["input_width"]
    in_channels, out_channels = cells.integer("input_channels"), cells.integer("output_channels")
    groups = cells.integer("groups")
    call = ops.conv2d(
        [1, 1, pixels, in_channels],
        [out_channels, in_channels // groups, *pair("kernel")],
        [1, 1, 1, out_channels],
        device=_CARD_OF_CHIP[cells.choice("chip", *_CARD_OF_CHIP)],
        in_channels=in_channels,
        out_channels=out_channels,
        **sizes,
        kernel_size=pair("kernel"),
        stride=pair("stride"),
        padding=pair("pad", 0),
        groups=groups,
        dtype=cells.text("output_dtype"),
        fidelity=cells.text("math_fidelity"),
        fp32_dest_acc=cells.flag("fp32_accum"),
        slice_config="l1_full",
        conv_config={
            "weights_dtype": cells.text("weights_dtype"),
            "shard_layout": cells.text("shard_layout"),
            "act_block_h_override": cells.integer("act_block_h_override", 0),
            "act_block_w_div": cells.integer("act_block_w_div"),
            "config_tensors_in_dram": True,
            **{name: cells.flag(name) for name in _FLAGS},
        },
    )
    document: Document = call.device_ops[-1].to_dict()
    return document
