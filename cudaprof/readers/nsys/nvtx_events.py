"""The NVTX table of a Nsight Systems export."""

from collections import defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.input.sqlite_file import SqliteFile
from cudaprof.readers.lookup import Columns, translate
from cudaprof.readers.nsys.ids import ID_MASK, OWNER_OF_THREAD
from cudaprof.readers.nsys.source import HOST_EVENT, ExportedProcess, Source
from cudaprof.readers.scopes.nvtx import may_be_emitted, name_ids, split_texts
from cudaprof.trace.schema import RANGE_STYLES
from cudaprof.trace.writer import choices

NVTX_TABLE = "NVTX_EVENTS"
# The values of `eventType` in that table.
NVTX_THREAD_NAMED = 39
_DOMAIN_CREATED = 75
_MARK = 34
_PUSH_POP = 59
_START_END = 60

# This maps our columns to the file's.
_RANGE = {
    **HOST_EVENT,
    "text": "CAST(coalesce(text, '') AS BLOB)",
    "text_id": "textId",
    "domain": "domainId",
    "style": f"""
        CASE eventType WHEN {_PUSH_POP} THEN {RANGE_STYLES.index("push/pop")}
                       WHEN {_START_END} THEN {RANGE_STYLES.index("start/end")}
                       ELSE {RANGE_STYLES.index("mark")} END""",
}
_IS_RANGE_OR_MARK = f"eventType IN ({_MARK}, {_PUSH_POP}, {_START_END})"


def domains_by_owner(file: SqliteFile) -> dict[int, dict[int, str | None]]:
    """Returns the names of each process's domains, by their ids."""
    domains: dict[int, dict[int, str | None]] = defaultdict(dict)
    is_creation = f"eventType = {_DOMAIN_CREATED}"
    for row in file.rows(NVTX_TABLE, is_creation, owner=OWNER_OF_THREAD, id="domainId", name="text"):
        domains[row["owner"]][row["id"]] = row["name"]
    return domains


def _ranges(ranges: Columns, process: ExportedProcess) -> Columns:
    def domain_id(domain: int | None) -> int | None:
        name = None if domain is None else process.domains.get(domain)
        return None if name is None else process.writer.range_name(name)

    styles = ranges["style"].to_numpy()
    is_mark = styles == RANGE_STYLES.index("mark")
    spans = {
        "start_ns": ranges["start_ns"],
        "end_ns": pc.if_else(is_mark, ranges["start_ns"], ranges["end_ns"]),
        "thread": ranges["global_id"] & ID_MASK,
    }
    texts = _texts(ranges, process)
    if may_be_emitted(texts):
        split = split_texts(texts, styles)
        process.operators.add(spans, split)
        names = split.stored(process.writer)
    else:
        names = {"name_id": name_ids(texts, "range", process.writer), "style": choices(styles, RANGE_STYLES)}
    return spans | names | {"domain_id": translate(ranges["domain"], domain_id)}


def _texts(ranges: Columns, process: ExportedProcess) -> pa.Array:
    """Returns each range's text. A range has either the id of a text that was registered with NVTX, or its own."""
    string_ids = ranges["text_id"].dictionary_encode()
    registered = pa.array([process.string(number) for number in string_ids.dictionary.to_pylist()], pa.binary())
    return pc.coalesce(registered.take(string_ids.indices), ranges["text"])


RANGE_SOURCE = Source(NVTX_TABLE, stored_as="ranges", columns=_RANGE, convert=_ranges, where=_IS_RANGE_OR_MARK)
