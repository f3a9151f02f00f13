import os
import shutil
import signal
import subprocess
import sysconfig
import tarfile
import threading
from pathlib import Path

import hosts
import pytest
from filelock import FileLock
from support import FIXTURES, ROOT, require, settle, unpacked

from cudaprof.collector import remote_run
from cudaprof.hardware import driver

os.environ["QT_QPA_PLATFORM"] = "offscreen"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its threads spin for 0.1 s in every process.
os.environ["OMPI_ALLOW_RUN_AS_ROOT"] = os.environ["OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"] = "1"
# A shell starts background jobs with Ctrl+C ignored, which the programs under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)


def pytest_collection_modifyitems(items):
    # The longest test starts first, so that no worker is left alone with it.
    items.sort(key=lambda item: "a_wheel_made" not in item.name)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not (driver.cuda_version() and shutil.which("nvcc")):
        pytest.skip("needs an NVIDIA GPU and nvcc")


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    """No test reads or writes the user's files."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CUDAPROF_CACHE", raising=False)
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"XDG_{name}_HOME", str(tmp_path / f".{name.lower()}"))


@pytest.fixture(scope="session")
def build_once(tmp_path_factory):
    """Gives a function that makes a file with a command, once for all of xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "built"
    folder.mkdir(exist_ok=True)

    def build(name, *command):
        require(command[0])
        with FileLock(folder / f"{name}.lock"):
            if not (folder / name).exists():
                subprocess.run([*command, "-o", folder / name], check=True, cwd=folder)
        return folder / name

    return build


@pytest.fixture(scope="session")
def sampled(tmp_path_factory):
    """Gives a function that returns the path of a project with real samples of stalls. sampled.py lists them."""
    from sampled import sampled_project

    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "sampled"
    folder.mkdir(exist_ok=True)
    return lambda name: sampled_project(name, folder)


@pytest.fixture
def scripted(build_once, monkeypatch):
    """The path of tests/doubles/scripted.cpp, built, with the CUDA double in place of a driver and CUPTI."""
    return _scripted(build_once, monkeypatch)


def _scripted(build_once, monkeypatch):
    headers = Path(sysconfig.get_path("purelib"), "nvidia/cu13/include")
    compile = ["c++", "-std=c++17", "-w", "-pthread", f"-I{headers}"]
    sources = ROOT / "tests/doubles"
    parts = sources / "cuda.cpp", sources / "range_profiler.cpp", sources / "sampling.cpp"
    cuda = build_once("libcuda.so.1", *compile, "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", *parts, "-ldl")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(cuda.parent), prepend=":")
    monkeypatch.setenv("CUDAPROF_CUPTI", str(cuda))
    monkeypatch.setattr(driver, "cuda_version", lambda: driver.CudaVersion(13, 0))
    return str(build_once("scripted", *compile, sources / "scripted.cpp", cuda, "-ldl"))


def _use_as_cupti(scripted, build_once, monkeypatch):
    driver = Path(scripted).with_name("libcuda.so.1")
    link = ("-shared", "-xc++", os.devnull, "-xnone", "-Wl,--no-as-needed", driver)
    monkeypatch.setenv("CUDAPROF_CUPTI", str(build_once("cupti-double.so", "c++", *link)))


@pytest.fixture
def cupti_double(scripted, build_once, monkeypatch):
    """A CUPTI that may be copied elsewhere, since it only leads to the driver's double."""
    _use_as_cupti(scripted, build_once, monkeypatch)


@pytest.fixture
def server(tmp_path, build_once, monkeypatch):
    """A host with the CUDA double for its driver, and no CUPTI. This machine has no driver, and CUPTI's double."""
    if not hosts.SSHD:
        pytest.skip("needs sshd")
    require("ssh", "ssh-keygen")
    with pytest.MonkeyPatch.context() as undone:
        scripted = Path(_scripted(build_once, undone))
    _use_as_cupti(scripted, build_once, monkeypatch)
    monkeypatch.setattr(remote_run, "RECONNECT_AFTER_S", (0.05,))
    libraries = f"{scripted.parent}:{tmp_path / 'server'}"
    variables = {"LD_LIBRARY_PATH": libraries, "CUDA_HOME": "/absent", "CUDAPROF_CUDA_GDB": "gdb"}
    with hosts.serving(tmp_path / "server", variables) as running:
        (running.folder / "libcupti.so.13").touch()  # Hides the system's.
        (running.home / "scripted").symlink_to(scripted)
        monkeypatch.setenv("PATH", str(running.folder), prepend=":")
        yield running


@pytest.fixture
def mixed_sqlite(tmp_path):
    """resources/sample/mixed.cu, recorded by Nsight Systems on an H200."""
    return unpacked("mixed.sqlite", tmp_path)


@pytest.fixture
def counted_project(tmp_path):
    """Its sessions `kernels`, `patterns` and `torch` are those programs on an H100, with the full set of counters."""
    shutil.unpack_archive(
        FIXTURES / "format-4.tar.gz", tmp_path, **{"filter": "data"} if hasattr(tarfile, "data_filter") else {}
    )
    return tmp_path / "project.cpj"


@pytest.fixture
def small_disk(tmp_path):
    """A file system of 4 MiB."""
    require("mount")
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("needs the right to mount")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def open_window(qtbot, qapp, tmp_path):
    """Gives a function that opens a window on some sources. A thread or window left behind fails the test."""
    from PySide6.QtCore import QEvent, QSettings, QTimer

    from cudaprof.gui.shell.application import configure
    from cudaprof.gui.shell.window import Window
    from cudaprof.sessions.opening import Source

    configure(qapp)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path / ".config"))
    windows = []

    # A dialog that nobody answers would block the test for ever, since no timeout can interrupt Qt's own loop.
    modal_at_each_look = [None]
    unanswered = []

    def close_unanswered_dialog():
        dialog = qapp.activeModalWidget()
        if dialog and dialog is modal_at_each_look[-1]:
            unanswered.append(type(dialog).__name__)
            dialog.close()
        modal_at_each_look.append(dialog)

    watchdog = QTimer(interval=30_000)
    watchdog.timeout.connect(close_unanswered_dialog)
    watchdog.start()

    def start(*sources):
        window = Window()
        windows.append(window)
        window.show()
        window.commands.open_sources([Source.parse(source) for source in sources])
        settle(qtbot, window)
        return window

    yield start
    watchdog.stop()
    for window in windows:
        window.close_without_asking()
        qtbot.waitUntil(window.isHidden, timeout=60_000)
        window.deleteLater()
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert unanswered == []
    assert [thread.name for thread in threading.enumerate() if thread.name.startswith("cudaprof")] == []
    assert [widget for widget in qapp.topLevelWidgets() if widget.isVisible()] == []


@pytest.fixture
def library(build_once, monkeypatch):
    """Builds a double as a library of that name, in a folder of its own from which it is then loaded."""

    def build(folder, name, source, *flags):
        built = build_once(f"{folder}-{name}", "c++", "-shared", "-fPIC", f"-Wl,-soname,{name}", source, *flags)
        Path(folder).mkdir(exist_ok=True)
        Path(folder, name).symlink_to(built)
        monkeypatch.setenv("LD_LIBRARY_PATH", str(Path(folder).absolute()), prepend=":")
        return built

    return build
