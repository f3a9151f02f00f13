"""Limits on input, which no real file comes near. docs/formats.md lists these."""

# The largest size of a trace or a log, once it is unpacked.
MOST_BYTES = 64 << 30
# Real traces unpack to 10 to 30 times their size. The ratio is checked only beyond `EXPANSION_FROM_BYTES`.
MOST_EXPANSION = 300
EXPANSION_FROM_BYTES = 64 << 20
MOST_LINE_CHARACTERS = 4 << 20
# This limits one JSON event, and all that stands before or after the events.
MOST_JSON_VALUE_BYTES = 64 << 20
# The program's own output may come before a log's header.
MOST_BYTES_BEFORE_HEADER = 64 << 20
MOST_PROJECT_BYTES = 64 << 20
MOST_COUNTERS = 10_000
# The longest time, just over a year.
LONGEST_NS = 1 << 55
