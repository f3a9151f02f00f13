import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import loky
import pytest
from support import CUDAPROF, cudaprof, wait_for
from traces import job

import cudaprof as api
from cudaprof.errors import CudaprofError
from cudaprof.system import workers

EVERYTHING = "SELECT process, name, start_ns, gpu_ns FROM kernels ORDER BY ALL"


def test_local_cores_give_what_one_does(monkeypatch):
    alone = api.open(job("alone", slow=1, ahead_us={2: 900})).sql(EVERYTHING)
    monkeypatch.setattr(workers, "LEAST_ITEMS", 2)
    monkeypatch.setattr(loky, "cpu_count", lambda: 2)
    assert api.open(job("spread", slow=1, ahead_us={2: 900})).sql(EVERYTHING) == alone
    assert len(loky.get_reusable_executor(reuse=True)._processes) == 2
    Path("spread/rank3.json").write_text('{"traceEvents": [{"ph": ]}')
    with pytest.raises(CudaprofError, match=r"rank3\.json"):
        api.open("spread")


@pytest.mark.skipif(loky.cpu_count() < 2, reason="needs two cores")
def test_workers_import_nothing_from_the_current_folder():
    folder = job("job", workers.LEAST_ITEMS)
    for module in ("loky", "pickle", "signal"):
        Path(f"{module}.py").write_text('open("imported", "w")')
    command = [sys.executable, "-P", "-m", "cudaprof", "summary", folder]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert not Path("imported").exists()
    assert done.returncode == 0, done.stderr


def test_a_killed_dask_worker_changes_no_result(tmp_path):
    folder = job("job", 24, slow=5, ahead_us={2: 900})
    with ExitStack() as stack:

        def start(module, *words):
            words = *words, "--scheduler-file", "dask.json", "--host", "127.0.0.1", "--no-dashboard"
            words += "--dashboard-address", "127.0.0.1:0"
            process = stack.enter_context(subprocess.Popen([sys.executable, "-m", f"distributed.cli.{module}", *words]))
            stack.callback(process.kill)
            return process

        start("dask_scheduler", "--port", "0")
        victim, _ = (start("dask_worker", "--no-nanny", "--nthreads", "1") for _ in range(2))
        import distributed

        with distributed.Client(scheduler_file="dask.json", set_as_default=False) as client:
            client.wait_for_workers(2, 120)
            address = client.scheduler.address
        importing = subprocess.Popen([*CUDAPROF, "import", folder, "-p", "p.cpj", "--scheduler", address])
        wait_for(lambda: len(list(tmp_path.glob("p.data/**/attempts/*"))) >= 2)
        victim.send_signal(signal.SIGKILL)
        assert (importing.poll(), importing.wait()) == (None, 0)
        for command in ("ranks", "communication"):
            on_cluster = cudaprof(command, "p.cpj", "--scheduler", address, "--format", "json")
            here = cudaprof(command, folder, "--format", "json")
            assert (on_cluster.stdout, on_cluster.stderr) == (here.stdout, here.stderr)
    assert api.open("p.cpj").sql(EVERYTHING) == api.open(folder).sql(EVERYTHING)
    assert list(tmp_path.glob("p.data/**/attempts")) == []


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(CudaprofError, match=r"cudaprof\[cluster\]"), workers.on_cluster("tcp://127.0.0.1:1"):
        pass


@pytest.mark.parametrize("address", ["tls://127.0.0.1:1", "http://127.0.0.1:1", "127.0.0.1:abc"])
def test_a_bad_address_is_named(address):
    with pytest.raises(CudaprofError, match=f"answers at {address}"), workers.on_cluster(address):
        pass
