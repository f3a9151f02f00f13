"""Checks what Qt needs from the system before it starts, because Qt itself aborts with no useful word."""

import ctypes
import importlib.util
import os
import shutil
import sys

from cudaprof.errors import CudaprofError

# Each library with its Debian and its Fedora package.
_ALWAYS = {
    "libEGL.so.1": ("libegl1", "libglvnd-egl"),
    "libGL.so.1": ("libgl1", "libglvnd-glx"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs"),
}
_FOR_X11 = {
    "libX11-xcb.so.1": ("libx11-xcb1", "libX11-xcb"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm"),
    "libxcb-image.so.0": ("libxcb-image0", "xcb-util-image"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms"),
    "libxcb-render-util.so.0": ("libxcb-render-util0", "xcb-util-renderutil"),
    "libxcb-util.so.1": ("libxcb-util1", "xcb-util"),
    **{
        f"libxcb-{part}.so.{v}": (f"libxcb-{part}{v}", "libxcb")
        for part, v in (("randr", 0), ("shape", 0), ("xfixes", 0))
    },
    **{f"libxcb-{part}.so.{v}": (f"libxcb-{part}{v}", "libxcb") for part, v in (("shm", 0), ("sync", 1), ("xkb", 1))},
}


def _platform() -> str | None:
    """The Qt platform that will be used, or None if there is no display."""
    by_display = "wayland" if os.environ.get("WAYLAND_DISPLAY") else "xcb" if os.environ.get("DISPLAY") else None
    return os.environ.get("QT_QPA_PLATFORM") or by_display


def _loads(library: str) -> bool:
    try:
        return bool(ctypes.CDLL(library))
    except OSError:
        return False


def missing_packages(platform: str | None) -> list[str]:
    needed = _ALWAYS | (_FOR_X11 if platform == "xcb" else {}) if sys.platform == "linux" else {}
    fedora = bool(shutil.which("dnf"))
    return list(dict.fromkeys(packages[fedora] for library, packages in needed.items() if not _loads(library)))


def check_qt(platform: str | None) -> None:
    if not importlib.util.find_spec("PySide6"):
        raise CudaprofError("The window and plots need Qt. Run `pip install PySide6-Essentials`.")
    if missing := missing_packages(platform):
        installer = "dnf" if shutil.which("dnf") else "apt-get"
        raise CudaprofError(f"Qt lacks system libraries. Install them: sudo {installer} install {' '.join(missing)}")


def _x_server_answers() -> bool:
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    failed = xcb.xcb_connection_has_error(connection)
    xcb.xcb_disconnect(connection)
    return not failed


def check_window() -> str:
    check_qt(_platform())
    if sys.platform == "linux" and not _platform():
        raise CudaprofError("There is no display for the window. Use `ssh -X`, or `cudaprof summary SOURCE`.")
    if _platform() == "xcb" and not _x_server_answers():
        display = os.environ.get("DISPLAY", "")
        raise CudaprofError(f'The display "{display}" does not answer. Log in again with `ssh -X`, or correct DISPLAY.')
    return "Qt has its libraries and a display"


if __name__ == "__main__":
    print(*missing_packages(_platform()))
