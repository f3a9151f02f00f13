"""Other people's files, against the totals that were worked out for them independently."""

import json

import pytest
from support import CORPUS, needs_corpus

import cudaprof
from cudaprof.reports.summary import summary_json
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress

pytestmark = needs_corpus
EXPECTED = json.loads((CORPUS / "expected.json").read_text()) if CORPUS.is_dir() else {}


def totals_of(profile):
    summary = summary_json(profile._opened, NameStyle.FULL, Progress())
    used = [device for device in summary["devices"] if device["used"]] or summary["devices"]

    def calls(key):
        return sum(row["calls"] for row in summary[key])

    return {
        "kernel_count": calls("kernels"),
        "kernel_total_ns": sum(row["total_ns"] for row in summary["kernels"]),
        "distinct_kernels": len(summary["kernels"]),
        "memcpy_count": calls("memcopies"),
        "memcpy": {
            row["direction"]: {"count": row["calls"], "bytes": row["total_bytes"]} for row in summary["memcopies"]
        },
        "memset_count": calls("memsets"),
        "graph_launches": calls("graphs"),
        "api_calls": calls("api"),
        "nvtx_ranges": profile.sql("SELECT count(*) FROM ranges WHERE style != 'mark'")[0][0].as_py(),
        "gpu_busy_ns": sum(device["kernel_ns"] + device["copy_ns"] for device in used),
        "gpu_idle_ns": sum(device["idle_ns"] or 0 for device in used),
        "devices": {str(device["device"]): device["name"] for device in used},
    }


@pytest.mark.parametrize("name", EXPECTED)
def test_every_file_gives_its_totals(name):
    profile, expected = cudaprof.open(CORPUS / name), EXPECTED[name]
    found = totals_of(profile)
    if isinstance(expected.get("devices"), list):
        found["devices"] = list(found["devices"].values())
    assert {key: found[key] for key in expected} == expected
    assert profile.complete


def test_kernels_match_by_name_between_pytorch_and_nsight_systems():
    rows = cudaprof.compare(CORPUS / "h200/model-fp32.pt.trace.json.gz", CORPUS / "h200/model-fp32.sqlite").table()
    kernels = [row for row in rows.to_pylist() if not row["name"].startswith("mem")]
    assert len(kernels) == 35
    assert all(row["base_calls"] == row["new_calls"] and not row["replaces"] for row in kernels)
