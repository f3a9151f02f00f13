"""For how long each reading of a GPU's state holds."""

from cudaprof.hardware.monitoring import ANY_THROTTLE
from cudaprof.trace.schema import DEVICE_STATES

# The collector reads the state ten times a second. In a much longer pause, it was not recording.
_USUAL_NS = 100_000_000
_LONGEST_NS = 1_000_000_000

# A query for the readings of all processes, each up to the next of its GPU. `reasons` lacks the bit for idling.
HELD_STATES = f"""
    SELECT device, time_ns, sm_clock_mhz, memory_clock_mhz, clock_reasons & {ANY_THROTTLE} AS reasons,
           CASE WHEN next_ns - time_ns <= {_LONGEST_NS} THEN next_ns ELSE time_ns + {_USUAL_NS} END AS end_ns
    FROM (SELECT *, lead(time_ns) OVER (PARTITION BY device ORDER BY time_ns) AS next_ns FROM {DEVICE_STATES.name})"""
