import io

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cudaprof.trace.joining import JoinedParquet
from cudaprof.trace.row_groups import RowGroup, Shelf, parquet_writer, repeated, schema_with
from cudaprof.trace.schema import MEMCOPIES

SCHEMA = schema_with(MEMCOPIES, ())


def copies(seed, **changed):
    chance = np.random.default_rng(seed)
    starts_ns = np.cumsum(chance.integers(0, 1 << 40, 50)) - (1 << 42)
    arrays = {
        "start_ns": pa.array(starts_ns, mask=chance.random(50) < 0.1),
        "bytes": repeated(pa.array([64, None, 1 << 33]), pa.array(chance.integers(0, 3, 50))),
        "direction": pa.array(chance.choice(["HtoD", "DtoH"], 50)),
    }
    return RowGroup(MEMCOPIES, SCHEMA, arrays | changed)


@pytest.mark.parametrize("count", [1, 2, 15])
def test_joined_parts_are_the_file_that_arrow_writes_in_one_go(count, tmp_path):
    parts = [copies(seed).encoded() for seed in range(count)]
    joined_file = io.BytesIO()
    joined = JoinedParquet(joined_file)
    in_one_go = pa.BufferOutputStream()
    with parquet_writer(in_one_go, MEMCOPIES, SCHEMA) as writer:
        for seed, part in enumerate(parts):
            joined.append(part)
            arrays = copies(seed).arrays
            columns = [arrays.get(field.name, pa.nulls(50)).cast(field.type) for field in SCHEMA]
            writer.write_batch(pa.record_batch(columns, SCHEMA))
    joined.finish()
    assert joined_file.getvalue() == in_one_go.getvalue().to_pybytes()

    path = tmp_path / "joined.parquet"
    path.write_bytes(joined_file.getvalue())
    assert duckdb.read_parquet(str(path)).to_arrow_table()["start_ns"] == pq.read_table(path)["start_ns"]


def test_the_shelf_gives_a_group_only_for_the_same_values_and_only_once(tmp_path):
    shelf = Shelf(tmp_path)
    streams = pa.array([7] * 50)
    shelf.put(copies(0, stream=streams))
    sizes = copies(0).arrays["bytes"]
    others = [
        copies(1, stream=streams),
        copies(0),
        copies(0, context=streams),
        copies(0, stream=pa.array([7] * 49 + [8])),
        copies(0, stream=pa.array([7] * 49 + [None])),
        copies(0, stream=streams, bytes=repeated(pa.array([64, 0, 1 << 33]), sizes.indices)),
        copies(0, stream=streams, bytes=repeated(sizes.dictionary, sizes.indices[::-1])),
        RowGroup(MEMCOPIES, schema_with(MEMCOPIES, ["stack_id"]), copies(0, stream=streams).arrays),
    ]
    assert [shelf.take(group) for group in others] == [None] * len(others)
    assert shelf.take(copies(0, stream=pa.array([7] * 50))) == copies(0, stream=streams).encoded()
    assert not shelf.has_any(MEMCOPIES)


@pytest.mark.parametrize("kept_bytes", [0, 4, 500, -1])
def test_a_group_that_was_cut_short_on_the_shelf_is_not_used(kept_bytes, tmp_path):
    shelf = Shelf(tmp_path)
    shelf.put(copies(0))
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:kept_bytes])
    assert shelf.take(copies(0)) is None
