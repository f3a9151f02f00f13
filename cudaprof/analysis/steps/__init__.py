"""The phases of a program, and the step that each of its loops repeats."""
