import numpy as np
import pyarrow as pa
import pytest

from cudaprof.readers.scopes.nesting import NONE, Scopes


@pytest.mark.parametrize("seed", range(3))
def test_a_parent_is_the_last_scope_to_begin_that_encloses_its_child_however_they_overlap(seed):
    chance = np.random.default_rng(seed)
    threads = chance.integers(3, size=300)
    starts = chance.integers(200, size=300)
    ends = starts + chance.choice([0, 1, 3, 10, 80], size=300)
    scopes = Scopes(pa.table({"thread": threads, "start_ns": starts, "end_ns": ends, "frame": [0] * 300}), [])
    spans = list(zip(scopes.threads(np.arange(300)), scopes.starts, scopes.ends, strict=True))

    def last_around(thread, start, end, among):
        around = [index for index, span in enumerate(among) if span[0] == thread and span[1] <= start < end <= span[2]]
        return max(around, default=NONE)

    parents = [
        last_around(thread, start, max(end, start + 1), spans[:index])
        for index, (thread, start, end) in enumerate(spans)
    ]
    assert scopes.parents.tolist() == parents
    holders = [last_around(thread, start, start + 2, spans) for thread, start in zip(threads, starts, strict=True)]
    assert scopes.innermost(threads, starts, starts + 2).tolist() == holders
