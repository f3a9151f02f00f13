"""How things look: the theme, the colours of kernels, and names that fit."""
