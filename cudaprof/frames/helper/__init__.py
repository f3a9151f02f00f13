"""Runs in the Python that has RenderDoc's module. So it imports nothing else of cudaprof, and no other package."""
