"""What programs/collectives.py sends, for the tests of each source to check."""

from support import PROGRAMS

PROGRAM = PROGRAMS / "collectives.py"
# Each kind and size, with its calls on both ranks together. The all-reduce of 80,000 bytes is a group of two.
EAGER = {
    **{("all-reduce", size_bytes): 2 for size_bytes in (1 << 12, 1 << 16, 1 << 20, 1 << 24, 80_000)},
    ("all-gather", 20_000): 2,
    ("reduce-scatter", 30_000): 2,
    ("broadcast", 40_000): 2,
    ("all-to-all", 50_000): 2,
    ("send", 60_000): 1,
    ("receive", 60_000): 1,
    ("all-reduce", 1 << 21): 40,
    ("all-reduce", 8): 320,
}
EVERYTHING = EAGER | {("send/receive", 90_000): 2, ("all-reduce", 100_000): 6, ("all-reduce", 110_000): 6}
# Rank 1 sleeps for 40 ms in each of 20 steps.
DELAY_NS = 800_000_000


def calls_by_message(collectives):
    return {(row["kind"], row["bytes"]): row["calls"] for row in collectives}


def row_of_gradients(collectives):
    """Returns the row of the all-reduce that follows the sleep."""
    (row,) = (row for row in collectives if row["bytes"] == 1 << 21)
    return row
