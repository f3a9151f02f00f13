"""The wheel's build hook: compiles the collector against headers from NVIDIA's PyPI packages."""

import os
import platform
import re
import shlex
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

FLAGS = ["-std=c++17", "-O2", "-fPIC", "-pthread", "-fvisibility=hidden", "-Wall", "-Wextra", "-ffunction-sections"]
FLAGS += ["-Wno-deprecated-declarations", "-Wno-ignored-attributes"]
OLDEST_GLIBC = 17
# glibc 2.34 gave these new versions. Linking against empty libraries of the old names asks for the old versions, which
# every glibc has. Each comes with the 2.x that brought it.
MOVED = {
    "libdl.so.2": dict.fromkeys(("dlopen", "dlsym", "dlerror", "dladdr"), 0),
    "libpthread.so.0": {
        **dict.fromkeys(("sem_init", "sem_post", "sem_timedwait", "__pthread_key_create"), 0),
        **{f"pthread_{name}": 0 for name in ("create", "detach", "once", "sigmask", "key_create", "key_delete")},
        **{f"pthread_{name}": 0 for name in ("getspecific", "setspecific", "mutex_trylock")},
        "pthread_setname_np": 12,
    },
}


def _version(minor: int) -> str:
    if platform.machine() == "aarch64":
        return "GLIBC_2.17"
    return f"GLIBC_2.{minor}" if minor else "GLIBC_2.2.5"


def _old_libraries(compiler: list[str], scratch: Path) -> Iterator[Path]:
    for library, symbols in MOVED.items():
        versions = {name: _version(minor) for name, minor in symbols.items()}
        script = scratch / f"{library}.map"
        script.write_text("".join(
            f"{version} {{ {''.join(f'{name}; ' for name in versions if versions[name] == version)}}};"
            for version in set(versions.values())
        ))  # fmt: skip
        options = ["-shared", "-nostdlib", "-w", f"-Wl,-soname,{library}", f"-Wl,--version-script={script}"]
        code = "".join(f"void {name}(void) {{}}" for name in symbols)
        subprocess.run([*compiler, *options, "-xc", "-", "-o", scratch / library], input=code, text=True, check=True)
        yield scratch / library


def compile_collector(sources: Path, target: Path) -> None:
    headers = [folder for entry in sys.path if (folder := Path(entry, "nvidia/cu13/include")).is_dir()]
    compiler = shlex.split(os.environ.get("CXX", "c++"))

    def run(*arguments: str | Path) -> str:
        command = [*compiler, *FLAGS, *(f"-isystem{folder}" for folder in headers), *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    # A private C++ library cannot clash with the one that the recorded program brings, such as conda's.
    has_static = Path(run("-print-file-name=libstdc++.a").strip()).is_absolute()
    link = ["-s", "-Wl,--as-needed", "-Wl,--gc-sections"] + ["-static-libstdc++", "-static-libgcc"] * has_static
    shared = [*link, "-shared", "-Wl,-z,nodelete"]
    target.mkdir(exist_ok=True)
    with TemporaryDirectory() as name, ThreadPoolExecutor(os.cpu_count()) as pool:
        scratch = Path(name)
        cuda = next(filter(Path.exists, (each / "cuda.h" for each in headers))).read_text("utf-8", "replace")
        attributes = re.findall(r"^ +CU_DEVICE_ATTRIBUTE_(\w+) *= *(\d+)", cuda, re.MULTILINE)
        (scratch / "attributes.inc").write_text("".join(f'{{"{name.lower()}", {key}}},' for name, key in attributes))
        objects = {source.stem: scratch / f"{source.stem}.o" for source in sorted(sources.glob("*.cpp"))}
        flags = {stem: ["-fno-exceptions"] * (stem == "preload") + [f"-I{scratch}", "-c"] for stem in objects}
        list(pool.map(lambda stem: run(*flags[stem], sources / f"{stem}.cpp", "-o", objects[stem]), objects))
        old = list(_old_libraries(compiler, scratch))
        # Even if only the C++ library, which comes later, turns out to need them.
        ends: list[str | Path] = [objects.pop("old_glibc"), "-Wl,--no-as-needed", *old, "-Wl,--as-needed"]
        run(*shared, objects.pop("preload"), old[0], "-o", target / "libcudaprof_preload.so")
        loopback = sources.parents[1] / "frames/native/loopback.cpp"
        run(*shared, "-fno-exceptions", loopback, old[0], "-o", target / "libcudaprof_loopback.so")
        agent = [objects.pop(stem) for stem in list(objects) if stem.startswith("agent")]
        run(*link, *agent, *ends, "-Wl,--wrap=__libc_start_main", "-o", target / "cudaprof-agent")
        exports = f"-Wl,--version-script={sources / 'exports.map'}"
        run(*shared, exports, *objects.values(), *ends, "-o", target / "libcudaprof.so")


def needed_glibc(folder: Path) -> int:
    return max(int(minor) for path in folder.iterdir() for minor in re.findall(rb"GLIBC_2\.(\d+)", path.read_bytes()))


class CollectorHook(BuildHookInterface):  # type: ignore[type-arg]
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
        if (needed := needed_glibc(root / "cudaprof/collector/lib")) > OLDEST_GLIBC:
            self.app.display_warning(f"With this compiler, the collector needs glibc 2.{needed} on other hosts.")
        build_data["artifacts"].append("cudaprof/collector/lib/*")
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")
