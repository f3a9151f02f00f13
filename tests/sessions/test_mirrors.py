import shutil
import stat
from pathlib import Path

from support import calls_by_name, cudaprof

import cudaprof as api
from cudaprof.sessions.cache import cache_folder
from cudaprof.sessions.opening import Source
from cudaprof.system.progress import Progress


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def test_what_is_private_on_a_host_is_private_here(server, mixed_sqlite):
    for name, permissions in (("private", 0o600), ("shared", 0o644)):
        Path(shutil.copy(mixed_sqlite, server.home / f"{name}.sqlite")).chmod(permissions)
        cudaprof("import", mixed_sqlite, "-p", server.home / name)
        (server.home / f"{name}.cpj").chmod(permissions)
        for suffix in ("sqlite", "cpj"):
            assert cudaprof("copy", f"{server.name}:{name}.{suffix}", f"{name}-{suffix}").returncode == 0
            assert mode(f"{name}-{suffix}.cpj") == permissions & mode(mixed_sqlite)
    assert mode(cache_folder()) == 0o700


def test_copies_of_a_hosts_sources_are_private(server):
    (server.home / "kernel.cu").write_text("secret")
    copy = Source.parse(f"{server.name}:kernel.cu").editable_path(Progress())
    assert (copy.read_text(), [mode(folder) for folder in Path(".data/cudaprof").glob("hosts*")]) == (
        "secret",
        [0o700] * 2,
    )


def test_a_mirror_that_was_damaged_here_is_fetched_again(server, mixed_sqlite):
    cudaprof("import", mixed_sqlite, "-p", server.home / "p")
    api.open(f"{server.name}:p.cpj")
    (table,) = cache_folder().rglob("kernels/*.parquet")
    healthy = Path(shutil.copy2(table, "healthy"))
    table.write_bytes(bytes(table.stat().st_size))
    shutil.copystat(healthy, table)
    assert calls_by_name(api.open(f"{server.name}:p.cpj"))["node"] == 24
