"""What is decoded from a table's pages is what SQLite itself reads."""

import random
import sqlite3
from contextlib import closing

import pytest

from cudaprof.errors import CudaprofError
from cudaprof.readers.input import sqlite_file, sqlite_pages
from cudaprof.readers.input.sqlite_file import SqliteFile, open_sqlite

WANTED = {"a": "a", "b": "b", "absent": "absent"}
EDGES = [sign * (1 << bits) + step for sign in (1, -1) for bits in (7, 15, 23, 31, 47, 62) for step in (-1, 0)]
VALUES = [None, 0, 1, 2, -1, *EDGES, 2**63 - 1, -(2**63)]
COLUMNS = "a INTEGER, note TEXT, b INT"


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr(sqlite_file, "BATCH_ROWS", 200)
    monkeypatch.setattr(sqlite_pages, "_PIECE_BYTES", 1 << 16)


def write_database(path, script="", page_bytes=512, columns=COLUMNS, count=6000):
    choose = random.Random(count).choice
    rows = [(choose(VALUES), choose([None, 1.5, "x" * 50]), choose(VALUES[:3])) for _ in range(count)]
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"PRAGMA page_size = {page_bytes}; PRAGMA synchronous = off; CREATE TABLE t ({columns})")
        database.executemany("INSERT OR IGNORE INTO t (a, note, b) VALUES (?, ?, ?)", rows)
        database.executescript(script)
    return path


def read(path):
    with open_sqlite(path) as file:
        return [row for batch in file.batches("t", WANTED) for row in batch.to_pylist()]


def read_by_sqlite(path):
    with open_sqlite(path) as file:
        return file.rows("t", **WANTED)


@pytest.mark.parametrize("page_bytes", [512, 4096, 65536])
@pytest.mark.parametrize(
    "script",
    [
        "",
        "UPDATE t SET a = NULL, b = 1",
        "DELETE FROM t",
        "DELETE FROM t WHERE rowid % 700 < 400; UPDATE t SET rowid = (rowid - 3000) << 50 WHERE rowid % 3 = 1",
        "UPDATE t SET wide = note, wider = note",
    ],
)
def test_plain_tables_are_decoded_without_sqlite(tmp_path, monkeypatch, page_bytes, script):
    path = write_database(tmp_path / "t", script, page_bytes, f"wide, wider, {COLUMNS}")
    monkeypatch.delattr(SqliteFile, "query")
    assert read(path) == read_by_sqlite(path)


@pytest.mark.parametrize(
    ("columns", "script"),
    [
        (COLUMNS, "UPDATE t SET note = zeroblob(3000) WHERE rowid = 5900"),
        ("a INTEGER PRIMARY KEY, note, b INT", ""),
        (COLUMNS, "ALTER TABLE t DROP b; ALTER TABLE t ADD b INT DEFAULT 5"),
        ("c INT AS (7) STORED, a INT, note, b INT", ""),
        ("c INT AS (7), a INT, note, b INT", ""),
    ],
)
def test_other_tables_are_read_alike(tmp_path, columns, script):
    path = write_database(tmp_path / "t", script, columns=columns)
    assert read(path) == read_by_sqlite(path)


@pytest.mark.parametrize("value", ["'text'", "1.5"])
def test_a_value_that_is_no_integer_is_damage(tmp_path, value):
    with pytest.raises(CudaprofError, match="is damaged"):
        read(write_database(tmp_path / "t", f"UPDATE t SET a = {value} WHERE rowid = 5000"))


def test_damage_is_either_reported_or_read_as_sqlite_reads_it(tmp_path):
    path = write_database(tmp_path / "t", count=150)
    whole = path.read_bytes()
    outcomes = set()
    for seed in range(200):
        chance = random.Random(seed)
        damaged = bytearray(whole)
        page_start = 512 * chance.randrange(1, len(whole) // 512)
        damaged[page_start + chance.randrange(chance.choice([16, 512]))] = chance.randrange(256)
        path.write_bytes(damaged)
        try:
            with open_sqlite(path) as file:
                decoded = [row for batch in file._decoded("t", file._places("t", WANTED)) for row in batch.to_pylist()]
        except sqlite_pages.Irregular:
            outcomes.add("left to SQLite")
        else:
            outcomes.add("decoded")
            assert decoded == read_by_sqlite(path)
    assert len(outcomes) == 2
