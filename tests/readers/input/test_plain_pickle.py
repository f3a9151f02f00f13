import pickle

import pytest

from cudaprof.readers.input.plain_pickle import plain_data
from cudaprof.system.progress import Progress

TEXTS = [f"größe {number}" for number in range(300)]
NUMBERS = [0, 255, 256, 65536, -1, 2**31, -(2**63), 0.5]
DATA = {"plain": [None, True, False, "x" * 300, NUMBERS], "tuples": [(0,) * size for size in range(5)], 1: {2: [3]}}
DATA["repeated"] = [TEXTS, TEXTS, [*TEXTS], [*TEXTS] * 4]


def read(content):
    return plain_data(content, Progress(), "Reading")


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_plain_data_is_read_as_it_was_written(protocol):
    assert read(pickle.dumps(DATA, protocol)) == DATA


def test_a_cut_is_noticed_wherever_it_falls():
    content = pickle.dumps([DATA["plain"], "again", "again"], 2)
    for length in range(len(content)):
        with pytest.raises(EOFError):
            read(content[:length])


@pytest.mark.parametrize(
    "program",
    [
        pickle.NONE + pickle.LONG_BINPUT + b"\xff\xff\xff\x7f",
        pickle.EMPTY_DICT + pickle.EMPTY_TUPLE + pickle.TUPLE1 * 1000 + pickle.NONE + pickle.SETITEM,
        pickle.NONE + pickle.EMPTY_TUPLE + pickle.REDUCE,
    ],
    ids=["a huge memo", "a deep key", "a call"],
)
def test_programs_that_python_would_suffer_from_are_damage(program):
    with pytest.raises(ValueError, match="no pickle at byte"):
        read(program + pickle.STOP)
