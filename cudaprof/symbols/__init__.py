"""Names the functions and lines of native code, after the run and on the machine that has the binary.

`lookup` asks binutils about addresses, and `frames` turns the answers into the frames of stacks.
"""
