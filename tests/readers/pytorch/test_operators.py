import numpy as np
import pyarrow as pa

from cudaprof.readers.pytorch import operators


def events(starts, lengths, threads):
    names = np.arange(len(starts), dtype=np.int32)
    return pa.table({"start_ns": starts, "end_ns": starts + lengths, "thread": threads, "name": names})


def test_calls_find_the_innermost_operator_of_their_thread_whatever_part_they_are_in(monkeypatch):
    monkeypatch.setattr(operators, "CACHED", 1)
    # On thread 1, an operator from 0 to 100 holds one from 10 to 30. Thread 2 has one from 20 to 60.
    running = events(np.array([10, 0, 20]), np.array([20, 100, 40]), [1, 1, 2])
    calls = events(np.array([0, 10, 25, 29, 25, 95, 200, 25]), 5, [1, 1, 1, 1, 2, 1, 1, 3])
    assert operators.enclosing_operators(calls, running).to_pylist() == [1, 0, 0, 1, 2, 1, None, None]
