"""The metrics that the stall pass counts for each instruction. An ideal count is that of a perfect access pattern."""

SECTORS = "smsp__sass_sectors_mem_global"
IDEAL_SECTORS = "smsp__sass_sectors_mem_global_ideal"
WAVEFRONTS = "smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared"
IDEAL_WAVEFRONTS = "smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared_ideal"
INSTRUCTION_METRICS = (SECTORS, IDEAL_SECTORS, WAVEFRONTS, IDEAL_WAVEFRONTS)
