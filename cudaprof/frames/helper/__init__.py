"""Runs in the Python that has RenderDoc's module, which may be as old as 3.10.

It imports nothing else of cudaprof, and no package but RenderDoc and the standard library.
"""
