"""Checks what Qt needs from the system before Qt starts, since Qt aborts without a useful message."""

import ctypes
import importlib.util
import os
import shutil
import sys
from typing import NamedTuple

from cudaprof.errors import CudaprofError


class _Packages(NamedTuple):
    """The package that holds a library, in each family of distributions."""

    debian: str
    fedora: str


_FOR_ANY_PLATFORM = {
    "libEGL.so.1": _Packages("libegl1", "libglvnd-egl"),
    "libGL.so.1": _Packages("libgl1", "libglvnd-glx"),
    "libglib-2.0.so.0": _Packages("libglib2.0-0", "glib2"),
    "libfontconfig.so.1": _Packages("libfontconfig1", "fontconfig"),
    "libxkbcommon.so.0": _Packages("libxkbcommon0", "libxkbcommon"),
    "libdbus-1.so.3": _Packages("libdbus-1-3", "dbus-libs"),
}
_FOR_X11 = {
    "libX11-xcb.so.1": _Packages("libx11-xcb1", "libX11-xcb"),
    "libxkbcommon-x11.so.0": _Packages("libxkbcommon-x11-0", "libxkbcommon-x11"),
    "libxcb-cursor.so.0": _Packages("libxcb-cursor0", "xcb-util-cursor"),
    "libxcb-icccm.so.4": _Packages("libxcb-icccm4", "xcb-util-wm"),
    "libxcb-image.so.0": _Packages("libxcb-image0", "xcb-util-image"),
    "libxcb-keysyms.so.1": _Packages("libxcb-keysyms1", "xcb-util-keysyms"),
    "libxcb-render-util.so.0": _Packages("libxcb-render-util0", "xcb-util-renderutil"),
    "libxcb-util.so.1": _Packages("libxcb-util1", "xcb-util"),
    "libxcb-randr.so.0": _Packages("libxcb-randr0", "libxcb"),
    "libxcb-shape.so.0": _Packages("libxcb-shape0", "libxcb"),
    "libxcb-xfixes.so.0": _Packages("libxcb-xfixes0", "libxcb"),
    "libxcb-shm.so.0": _Packages("libxcb-shm0", "libxcb"),
    "libxcb-sync.so.1": _Packages("libxcb-sync1", "libxcb"),
    "libxcb-xkb.so.1": _Packages("libxcb-xkb1", "libxcb"),
}


def _platform() -> str | None:
    """Returns the Qt platform that will be used, or None if there is no display."""
    if chosen := os.environ.get("QT_QPA_PLATFORM"):
        return chosen
    if os.environ.get("WAYLAND_DISPLAY"):
        return "wayland"
    if os.environ.get("DISPLAY"):
        return "xcb"
    return None


def _is_like_fedora() -> bool:
    return shutil.which("dnf") is not None


def _loads(library: str) -> bool:
    try:
        return bool(ctypes.CDLL(library))
    except OSError:
        return False


def missing_packages(platform: str | None) -> list[str]:
    """Returns the packages of this distribution that Qt needs on the platform, and that are not installed."""
    if sys.platform != "linux":
        return []
    needed = dict(_FOR_ANY_PLATFORM)
    if platform == "xcb":
        needed |= _FOR_X11
    missing = []
    for library, packages in needed.items():
        if _loads(library):
            continue
        package = packages.fedora if _is_like_fedora() else packages.debian
        if package not in missing:
            missing.append(package)
    return missing


def check_qt(platform: str | None) -> None:
    """Raises an error that says what to install, if Qt cannot start on the platform."""
    if not importlib.util.find_spec("PySide6"):
        raise CudaprofError("The window and plots need Qt. Run `pip install PySide6-Essentials`.")
    if missing := missing_packages(platform):
        installer = "dnf" if _is_like_fedora() else "apt-get"
        raise CudaprofError(f"Qt lacks system libraries. Install them: sudo {installer} install {' '.join(missing)}")


def _x_server_answers() -> bool:
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    failed = xcb.xcb_connection_has_error(connection)
    xcb.xcb_disconnect(connection)
    return not failed


def check_window() -> str:
    """Raises an error if the window cannot open. Otherwise it returns a line for `cudaprof doctor`."""
    platform = _platform()
    check_qt(platform)
    if sys.platform == "linux" and not platform:
        raise CudaprofError("There is no display for the window. Use `ssh -X`, or `cudaprof summary SOURCE`.")
    if platform == "xcb" and not _x_server_answers():
        display = os.environ.get("DISPLAY", "")
        raise CudaprofError(f'The display "{display}" does not answer. Log in again with `ssh -X`, or correct DISPLAY.')
    return "Qt has its libraries and a display"


# Run as a script, this module prints the packages to install.
if __name__ == "__main__":
    print(*missing_packages(_platform()))
