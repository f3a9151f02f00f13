"""The table of NCCL's collectives, and the plot of their bandwidth."""
