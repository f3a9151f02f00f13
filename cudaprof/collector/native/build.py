"""The wheel's build hook: compiles the collector against headers from NVIDIA's PyPI packages."""

import os
import platform
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

FLAGS = ["-std=c++17", "-O2", "-fPIC", "-pthread", "-fvisibility=hidden", "-Wall", "-Wextra"]
FLAGS += ["-Wno-deprecated-declarations", "-Wno-ignored-attributes"]


def compile_collector(sources: Path, target: Path) -> None:
    headers = [folder for entry in sys.path if (folder := Path(entry, "nvidia/cu13/include")).is_dir()]
    compiler = shlex.split(os.environ.get("CXX", "c++")) + FLAGS + [f"-isystem{folder}" for folder in headers]

    def run(*arguments: str | Path) -> str:
        return subprocess.run([*compiler, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout

    # A private C++ library cannot clash with the one that the recorded program brings, such as conda's.
    has_static = Path(run("-print-file-name=libstdc++.a").strip()).is_absolute()
    link = ["-shared", "-s", "-Wl,-z,nodelete", "-Wl,--as-needed", "-Wl,--gc-sections"]
    link += ["-static-libstdc++", "-static-libgcc"] if has_static else []
    preload = sources / "preload.cpp"
    target.mkdir(exist_ok=True)
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = {source: Path(scratch, source.stem + ".o") for source in sources.glob("*.cpp") if source != preload}
        list(pool.map(lambda source: run("-c", source, "-o", objects[source]), objects))
        exports = f"-Wl,--version-script={sources / 'exports.map'}"
        run(*link, exports, *sorted(objects.values()), "-ldl", "-o", target / "libcudaprof.so")
    run(*link, "-fno-exceptions", preload, "-ldl", "-o", target / "libcudaprof_preload.so")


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
        build_data["artifacts"].append("cudaprof/collector/lib/*.so")
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")
