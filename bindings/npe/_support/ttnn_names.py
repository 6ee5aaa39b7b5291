"""ttnn's names for what an op file spells otherwise. Recording a script needs them too."""

CONFIG_CLASSES = {
    "2d": "MatmulMultiCoreReuseMultiCastProgramConfig",
    "1d": "MatmulMultiCoreReuseMultiCast1DProgramConfig",
    "reuse": "MatmulMultiCoreReuseProgramConfig",
    "dram_sharded": "MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig",
    "minimal": "MinimalMatmulConfig",
}
SLICE_TYPES = {
    "l1full": "l1_full",
    "dramsliceheight": "dram_height",
    "dramslicewidth": "dram_width",
}
