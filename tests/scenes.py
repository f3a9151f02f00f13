"""Programs that draw, and a display for those that need one."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import PROGRAMS, require

needs_renderdoc = pytest.mark.skipif(
    not (list(Path("/usr/lib/python3").glob("*/renderdoc.so")) or os.environ.get("CUDAPROF_RENDERDOC_PYTHON")),
    reason="needs RenderDoc",
)
# The events of scene.cpp with its three tiles.
DISPATCH, BACKGROUND, TILES, OVERLAY, COPY = 8, 17, (21, 23, 25), 30, 35


def require_headers(*names):
    """Skips the running test unless the compiler finds these."""
    require("c++")
    source = "".join(f"#include <{name}>\n" for name in names)
    if subprocess.run(["c++", "-E", "-xc++", "-"], input=source, text=True, capture_output=True).returncode:
        pytest.skip(f"needs {', '.join(names)}")


def require_vulkan_driver():
    drivers = [*Path("/usr/share/vulkan/icd.d").glob("*.json"), *Path("/etc/vulkan/icd.d").glob("*.json")]
    if not drivers and "VK_ICD_FILENAMES" not in os.environ:
        pytest.skip("needs a Vulkan driver")


def scene(build, debug_info=True):
    """Its command. `build` makes a named file with a command. SCENE names a folder that has them already."""
    if folder := os.environ.get("SCENE"):
        return [f"{folder}/{name}" for name in ("scene", "vert-g.spv", "frag-g.spv", "comp-g.spv")]
    require_headers("vulkan/vulkan.h")
    require_vulkan_driver()
    flags = ["-g"] * debug_info
    shaders = [
        build(f"{stage}{''.join(flags)}.spv", "glslangValidator", "--quiet", "-V", *flags, PROGRAMS / f"scene.{stage}")
        for stage in ("vert", "frag", "comp")
    ]
    return list(map(str, [build("scene", "c++", "-w", PROGRAMS / "scene.cpp", "-lvulkan"), *shaders]))


@contextmanager
def display():
    require("Xvfb")
    with subprocess.Popen(["Xvfb", "-displayfd", "1", "-screen", "0", "1280x720x24"], stdout=subprocess.PIPE) as server:
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()
