"""The wheel's build hook: compiles the collector against headers from NVIDIA's PyPI packages."""

import os
import platform
import re
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

FLAGS = [
    "-std=c++17",
    "-O2",
    "-fPIC",
    "-pthread",
    "-fvisibility=hidden",
    "-Wall",
    "-Wextra",
    "-ffunction-sections",
    "-Wno-deprecated-declarations",
    "-Wno-ignored-attributes",
]
# Versions of glibc are given by the x of 2.x.
OLDEST_GLIBC = 17
FROM_THE_START = 0  # Stands for the first version that glibc has on a CPU.
# glibc 2.34 moved these functions into libc, under new symbol versions. Linking against stubs of their old libraries
# asks for the old versions, which every glibc has. The functions are listed by library, and by their first version.
MOVED = {
    "libdl.so.2": {FROM_THE_START: ["dlopen", "dlsym", "dlerror", "dladdr"]},
    "libpthread.so.0": {
        FROM_THE_START: [
            "sem_init",
            "sem_post",
            "sem_timedwait",
            "__pthread_key_create",
            "pthread_create",
            "pthread_detach",
            "pthread_once",
            "pthread_sigmask",
            "pthread_key_create",
            "pthread_key_delete",
            "pthread_getspecific",
            "pthread_setspecific",
            "pthread_mutex_trylock",
        ],
        12: ["pthread_setname_np"],
    },
}


def _version_name(minor: int) -> str:
    if platform.machine() == "aarch64":
        return "GLIBC_2.17"  # The first for this CPU.
    if minor == FROM_THE_START:
        return "GLIBC_2.2.5"
    return f"GLIBC_2.{minor}"


class _Compiler:
    """The C++ compiler, with CUDA's headers and a folder for intermediate files."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._command = shlex.split(os.environ.get("CXX", "c++"))
        candidates = [Path(entry, "nvidia/cu13/include") for entry in sys.path]
        self._header_folders = [folder for folder in candidates if folder.is_dir()]

    def run(self, *arguments: str | Path) -> str:
        """Runs the compiler with our flags, and returns what it printed."""
        includes = [f"-isystem{folder}" for folder in self._header_folders]
        command = [*self._command, *FLAGS, *includes, *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def link_flags(self) -> list[str]:
        flags = ["-s", "-Wl,--as-needed", "-Wl,--gc-sections"]
        # A private C++ library cannot clash with the one that the recorded program brings, such as conda's.
        has_static_library = Path(self.run("-print-file-name=libstdc++.a").strip()).is_absolute()
        if has_static_library:
            flags += ["-static-libstdc++", "-static-libgcc"]
        return flags

    def write_attribute_list(self) -> None:
        """Writes attributes.inc, with the name and the number of each device attribute in cuda.h."""
        header = next(folder / "cuda.h" for folder in self._header_folders if (folder / "cuda.h").exists())
        text = header.read_text("utf-8", "replace")
        attributes = re.findall(r"^ +CU_DEVICE_ATTRIBUTE_(\w+) *= *(\d+)", text, re.MULTILINE)
        entries = [f'{{"{name.lower()}", {number}}},' for name, number in attributes]
        (self._scratch / "attributes.inc").write_text("".join(entries))

    def compile(self, source: Path) -> Path:
        """Returns the object file."""
        output = self._scratch / f"{source.stem}.o"
        flags = ["-fno-exceptions"] if source.stem == "preload" else []
        self.run(*flags, f"-I{self._scratch}", "-c", source, "-o", output)
        return output

    def old_library(self, name: str) -> Path:
        """Builds a stub of the library `name`, with its `MOVED` functions, empty and in their old versions."""
        by_version: dict[str, list[str]] = {}
        for minor, functions in MOVED[name].items():
            by_version.setdefault(_version_name(minor), []).extend(functions)
        script = ""
        code = ""
        for version, functions in by_version.items():
            script += f"{version} {{ {'; '.join(functions)}; }};"
            code += "".join(f"void {function}(void) {{}}" for function in functions)
        script_file = self._scratch / f"{name}.map"
        script_file.write_text(script)
        library = self._scratch / name
        flags = ["-shared", "-nostdlib", "-w", f"-Wl,-soname,{name}", f"-Wl,--version-script={script_file}"]
        subprocess.run([*self._command, *flags, "-xc", "-", "-o", library], input=code, text=True, check=True)
        return library


def compile_collector(sources: Path, target: Path) -> None:
    """Builds the collector, the agent and the two preloaded libraries into the folder `target`."""
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        compiler = _Compiler(Path(scratch))
        link = compiler.link_flags()
        shared = [*link, "-shared", "-Wl,-z,nodelete"]
        target.mkdir(exist_ok=True)
        compiler.write_attribute_list()
        objects = {path.stem: path for path in pool.map(compiler.compile, sorted(sources.glob("*.cpp")))}
        libdl = compiler.old_library("libdl.so.2")
        libpthread = compiler.old_library("libpthread.so.0")

        compiler.run(*shared, objects.pop("preload"), libdl, "-o", target / "libcudaprof_preload.so")
        loopback = sources.parents[1] / "frames/native/loopback.cpp"
        compiler.run(*shared, "-fno-exceptions", loopback, libdl, "-o", target / "libcudaprof_loopback.so")

        # --no-as-needed keeps the stubs even if only the C++ library, which is linked later, turns out to need them.
        old_glibc: list[str | Path] = [objects.pop("old_glibc"), "-Wl,--no-as-needed", libdl, libpthread]
        old_glibc.append("-Wl,--as-needed")
        agent = [path for stem, path in objects.items() if stem.startswith("agent")]
        collector = [path for path in objects.values() if path not in agent]
        # With --wrap, agent.cpp can ask for the version of glibc's entry point that every glibc has.
        compiler.run(*link, *agent, *old_glibc, "-Wl,--wrap=__libc_start_main", "-o", target / "cudaprof-agent")
        exports = f"-Wl,--version-script={sources / 'exports.map'}"
        compiler.run(*shared, exports, *collector, *old_glibc, "-o", target / "libcudaprof.so")


def needed_glibc(folder: Path) -> int:
    """Returns the newest version of glibc that some file in this folder asks for."""
    minors: list[bytes] = []
    for path in folder.iterdir():
        minors += re.findall(rb"GLIBC_2\.(\d+)", path.read_bytes())
    return max(map(int, minors))


class CollectorHook(BuildHookInterface):  # type: ignore[type-arg]
    """Adds the resources, the manual and, on Linux, the compiled collector to a wheel."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        if version != "editable":
            build_data["force_include"][str(root / "resources")] = "cudaprof/_resources"
            for page in root.glob("docs/*.*"):
                build_data["force_include"][str(page)] = f"cudaprof/_resources/docs/{page.name}"
        if sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64"):
            return
        try:
            compile_collector(root / "cudaprof/collector/native", root / "cudaprof/collector/lib")
        except FileNotFoundError:
            self.app.display_warning("No C++ compiler was found: this cudaprof opens traces but cannot record.")
            return
        needed = needed_glibc(root / "cudaprof/collector/lib")
        if needed > OLDEST_GLIBC:
            self.app.display_warning(f"With this compiler, the collector needs glibc 2.{needed} on other hosts.")
        build_data["artifacts"].append("cudaprof/collector/lib/*")
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")
