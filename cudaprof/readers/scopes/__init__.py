"""Works out the stacks of API calls from the *scopes* that a file holds: operators, modules and Python functions.

PyTorch's traces and its NVTX ranges give each scope a start and an end on a thread, and no stack. nesting.py tells
which scope lies in which, backward.py leads from the backward pass to the forward one, and stacks.py makes the stacks.
A reader begins with launches.py, which puts these together.
"""
