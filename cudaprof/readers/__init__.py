"""One module for each file format. Each writes the tables of `cudaprof.trace`."""
