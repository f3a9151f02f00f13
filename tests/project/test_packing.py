import random
import zipfile
from pathlib import Path

import pytest
from support import cudaprof, mutated

import cudaprof as api
from cudaprof.errors import CudaprofError
from cudaprof.project import packing
from cudaprof.project.file import ProjectFile
from cudaprof.system.progress import Progress


@pytest.fixture
def members(counted_project):
    file = ProjectFile.named(str(counted_project))
    packing.pack(file, file.read().sessions[:1], Path("good.cpz"), Progress(), is_whole=False)
    with zipfile.ZipFile("good.cpz") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repacked(members):
    with zipfile.ZipFile("other.cpz", "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return "other.cpz"


def test_a_pack_opens_like_its_project(counted_project):
    assert "5 sessions" in cudaprof("pack", counted_project, "-o", "all.cpz").stderr
    assert "1 session " in cudaprof("pack", f"{counted_project}::patterns", "-o", "one.cpz").stderr
    expected = api.open(f"{counted_project}::patterns")
    for source in ("all.cpz::patterns", "one.cpz"):
        assert (api.open(source).table("kernels"), api.open(source).output) == (
            expected.table("kernels"),
            expected.output,
        )
    assert cudaprof("import", "one.cpz", "-p", "new.cpj").returncode == 0
    assert api.open("new.cpj::patterns").table("kernels") == expected.table("kernels")
    Path("mine.sqlite").write_text("mine")
    assert (cudaprof("pack", counted_project, "-o", "mine.sqlite").returncode, Path("mine.sqlite").read_text()) == (
        2,
        "mine",
    )
    refused = cudaprof("rename", "one.cpz::patterns", "other")
    assert (refused.returncode, "Traceback" in refused.stderr) == (2, False)


def test_a_pack_writes_only_the_files_that_its_project_names(members, tmp_path):
    strays = (str(tmp_path / "stray"), "../stray", "project.data/../../../../../stray", "project.data/stray")
    assert api.open(repacked(members | dict.fromkeys(strays, b"x"))).name == "mixed"
    assert list(tmp_path.rglob("stray")) == []


def test_a_project_in_a_pack_cannot_name_a_file_outside(members, tmp_path):
    key = Path(next(name for name in members if name.endswith(".parquet"))).stem
    moved = {name.replace(key, "../../../../../out"): data for name, data in members.items()}
    moved["project.cpj"] = members["project.cpj"].replace(key.encode(), b"../../../../../out")
    with pytest.raises(CudaprofError, match=r"other\.cpz"):
        api.open(repacked(moved))
    assert list(tmp_path.rglob("out.parquet")) == []


def test_a_damaged_pack_says_so(members):
    with pytest.raises(CudaprofError, match=r"damaged or cut short: it lacks project\.data"):
        api.open(repacked({"project.cpj": members["project.cpj"]}))
    with pytest.raises(CudaprofError, match="did not make"):
        api.open(repacked({"trace.json": b"{}"}))
    chance, refused = random.Random(8), 0
    for number in range(60):
        Path("bad.cpz").write_bytes(mutated(Path("good.cpz").read_bytes(), chance))
        try:
            packing.unpack(Path("bad.cpz"), ProjectFile.named(f"{number}.cpj"), Progress())
        except CudaprofError:
            refused += 1
    assert refused > 40
