"""Running a program under cuda-gdb or compute-sanitizer."""
