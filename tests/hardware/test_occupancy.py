import csv

import pytest
from support import CORPUS, needs_corpus

from cudaprof.hardware.architectures import ARCHITECTURES
from cudaprof.hardware.occupancy import Occupancy, occupancy


@needs_corpus
def test_every_answer_of_nvidias_calculator():
    by_name = {architecture.name: architecture for architecture in ARCHITECTURES.values()}
    rows = list(csv.DictReader((CORPUS / "occupancy.csv").read_text().splitlines()))
    assert len(rows) == 480
    for row in rows:
        found = occupancy(by_name[row["arch"]], *(int(row[key]) for key in ("block", "registers", "shared_bytes")))
        assert found.blocks_per_sm == int(row["blocks_per_sm"]), row
        assert found.occupancy_percent == pytest.approx(float(row["occupancy_percent"]), abs=0.0051), row


@pytest.mark.parametrize(
    ("launch", "expected"),
    [
        ((256, 32, 0), Occupancy(8, 100, "none")),
        ((256, 48, 0), Occupancy(5, 62.5, "registers")),
        ((32, 16, 0), Occupancy(32, 50, "block size")),
        ((256, 32, 100 << 10), Occupancy(2, 25, "shared memory")),
        ((1024, 255, 0), Occupancy(0, 0, "registers")),
    ],
)
def test_the_limiter_on_hopper(launch, expected):
    assert occupancy(ARCHITECTURES[9, 0], *launch) == expected
