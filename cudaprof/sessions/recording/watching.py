"""Watches a folder of spools while programs record into it, whoever has started them. It writes nothing there."""

import itertools
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from cudaprof.analysis.live.devices import DeviceHistory, memory_gauge, use_gauge
from cudaprof.analysis.live.kernels import Kernels
from cudaprof.analysis.live.leaders import Leaders
from cudaprof.analysis.live.picture import Phase, Picture
from cudaprof.analysis.live.rolling import BIN_NS, SECOND_NS
from cudaprof.analysis.live.stepping import StepClock, marker_of
from cudaprof.analysis.steps.phases import find_phases
from cudaprof.collector.spool_folder import SpoolFolder
from cudaprof.readers.spool.following import UNKNOWN_ORDINAL, FollowedSpool, Piece
from cudaprof.readers.spool.header import SpoolHeader, read_header
from cudaprof.readers.spool.latest import LatestEvents
from cudaprof.readers.spool.memory import KINDS
from cudaprof.readers.spool.records import RecordKind, Records
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import groups
from cudaprof.trace.memory import BlockKind

# Work that has ended reaches its spool within this time. The curves end that long ago, or they would sag at the end.
_LAG_NS = SECOND_NS * 3 // 10
# Where locks cannot be seen, a process counts as running for this long after it last wrote.
_QUIET_S = 3
# Steps are sought again after a wait that grows from the first of these to the second.
_SEEKING_WAITS_S = (1, 120)
# It grows slowly until steps are found, so that they show soon even after a long set-up.
_GROWTH_WITH_STEPS = 2
_GROWTH_WITHOUT = 1.15
# The wait is also at least this many times what the last search took.
_SEEKING_REST = 10
_TENSOR = KINDS.index(BlockKind.TENSOR)


class Watch:
    """Each `look` reads only what is new. The folder has the spools, or is a run's and has each rank's spool folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._spools: dict[Path, FollowedSpool] = {}
        # Tensors cannot be added up once any allocations were passed over.
        self._has_skipped = False
        self._devices: dict[str, DeviceHistory] = {}
        self._leaders = Leaders()
        self._steps: _StepFinder | None = None
        # The latest time in any spool, and from when on all work has been read.
        self._latest_ns = 0
        self._known_from_ns: int | None = None

    def look(self, style: NameStyle, progress: Progress) -> Picture:
        headers: dict[Path, SpoolHeader] = {}
        running = set()
        for folder in map(SpoolFolder, [self._folder, *self._folder.glob("spool-*")]):
            with suppress(FileNotFoundError):  # The run has just been stored.
                headers |= {path: header for path in folder.spools() if (header := read_header(path))}
                running.update(folder.open_spools())
        if not headers:
            return Picture(Phase.ENDED if self._spools else Phase.WAITING)
        running = {path for path in headers if path in running or _quiet_s(path) < _QUIET_S}
        self._spools = {path: self._spools.get(path) or FollowedSpool(path) for path in headers}
        self._choose_steps({path: headers[path].kernels for path in running or headers})
        for spool in self._spools.values():
            for piece in spool.read_new():
                progress.check()
                self._take(spool, piece)
        self._free_tensors_of_ended(running)

        kernels = sum(header.kernels for header in headers.values())
        if running and all(self._spools[path].is_asleep for path in running):
            return Picture(Phase.STANDING_BY, kernels)
        phase = Phase.RECORDING if running else Phase.ENDED
        if not self._devices or not self._latest_ns:
            return Picture(phase, kernels)
        # The program's clock may be another host's. So the time is told by its last record, and by how old that is.
        if running:
            quiet_s = min(_quiet_s(self._spools[path].newest_file) for path in running)
            now_ns = self._latest_ns + round(quiet_s * SECOND_NS) - _LAG_NS
        else:
            now_ns = self._latest_ns + BIN_NS
        return self._picture(phase, kernels, now_ns, style, progress)

    def _picture(self, phase: Phase, kernels: int, now_ns: int, style: NameStyle, progress: Progress) -> Picture:
        assert self._steps
        end_ns = now_ns - now_ns % BIN_NS
        self._steps.seek_if_due(now_ns, progress)
        devices = sorted(self._devices.values(), key=lambda device: device.number)
        use = use_gauge(devices, self._known_from_ns or end_ns, end_ns, self._steps.clock.step_ns)
        gauges = [self._steps.clock.gauge(end_ns), use, memory_gauge(devices, end_ns)]
        return Picture(phase, kernels, gauges, self._leaders.until(end_ns, style))

    def _choose_steps(self, kernel_counts: dict[Path, int]) -> None:
        """Follows the steps of the process with the most kernels, and keeps to one that has at least half as many."""
        busiest = max(kernel_counts, key=lambda path: kernel_counts[path])
        if not self._steps or 2 * kernel_counts.get(self._steps.spool.path, -1) < kernel_counts[busiest]:
            self._steps = _StepFinder(self._spools[busiest])

    def _take(self, spool: FollowedSpool, piece: Piece) -> None:
        self._latest_ns = max(self._latest_ns, piece.latest_ns)
        kernels = spool.kernels(piece.of(RecordKind.KERNEL))
        self._leaders.add(kernels)
        if self._steps and self._steps.spool is spool:
            self._steps.add(piece, kernels)
        self._take_work(spool, piece, kernels)
        self._take_memory(spool, piece)

    def _take_work(self, spool: FollowedSpool, piece: Piece, kernels: Kernels) -> None:
        transfers = np.concatenate([piece.of(RecordKind.MEMCOPY), piece.of(RecordKind.MEMSET)])
        starts_ns = np.concatenate([kernels.starts_ns, transfers["start_ns"]])
        ends_ns = np.concatenate([kernels.ends_ns, transfers["end_ns"]])
        used = {*kernels.ordinals, *np.unique(transfers["device"]).tolist()}
        for ordinal in used - {UNKNOWN_ORDINAL}:
            rows: Records | slice = slice(None)
            if len(used) > 1:
                is_here = np.array(kernels.ordinals, int) == ordinal
                rows = np.concatenate([is_here[kernels.shapes], transfers["device"] == ordinal])
            self._device(spool, ordinal).add_work(starts_ns[rows], ends_ns[rows])
        if piece.were_skipped:
            self._known_from_ns = None
        elif self._known_from_ns is None and len(starts_ns):
            self._known_from_ns = int(starts_ns.min())

    def _take_memory(self, spool: FollowedSpool, piece: Piece) -> None:
        readings = piece.of(RecordKind.DEVICE_MEMORY)
        for ordinal, rows in groups(readings["device"]):
            device = self._device(spool, ordinal)
            device.used.add(readings["time_ns"][rows], readings["used_bytes"][rows])
            device.total_bytes = int(readings["total_bytes"][rows[-1]])

        self._has_skipped |= piece.were_skipped
        if self._has_skipped:
            for device in self._devices.values():
                device.tensors.clear()
            return
        blocks = piece.of(RecordKind.MEMORY)
        tensors = blocks[blocks["kind"] == _TENSOR]
        for ordinal, rows in groups(tensors["device"]):
            level = self._device(spool, ordinal).tensors[spool.path]
            level.add(tensors["time_ns"][rows], np.nan_to_num(level.value) + np.cumsum(tensors["bytes"][rows]))

    def _free_tensors_of_ended(self, running: set[Path]) -> None:
        """Forgets the tensors of processes that have ended, unless all have."""
        for device in self._devices.values():
            for path in list(device.tensors):
                if running and path not in running:
                    del device.tensors[path]

    def _device(self, spool: FollowedSpool, ordinal: int) -> DeviceHistory:
        """Returns the GPU that a process knows by this number. It keeps that number unless another GPU has it."""
        described = spool.devices.get(ordinal)
        identity = f"{spool.path.name}:{ordinal}"
        if described:
            # Its first readings may have come before its description.
            if undescribed := self._devices.pop(identity, None):
                self._devices.setdefault(described.identity, undescribed)
            identity = described.identity
        if identity not in self._devices:
            taken = {device.number for device in self._devices.values()}
            number = next(number for number in itertools.count(ordinal) if number not in taken)
            self._devices[identity] = DeviceHistory(number, f"GPU {number}")
        if described and described.name:
            self._devices[identity].name = described.name
        return self._devices[identity]


class _StepFinder:
    """Gives a clock the marker of one process's steps, and looks for a better one now and then."""

    def __init__(self, spool: FollowedSpool) -> None:
        self.spool = spool
        self.clock = StepClock()
        self._latest = LatestEvents(spool)
        self._has_new_kernels = False
        self._was_overdue = True
        self._wait_s: float = _SEEKING_WAITS_S[0]
        self._sought_s = -np.inf
        self._rest_s = 0.0

    def add(self, piece: Piece, kernels: Kernels) -> None:
        if piece.were_skipped:
            self.clock.interrupt()
        self._latest.add(piece)
        self.clock.add(kernels)
        self._has_new_kernels |= bool(len(kernels))

    def seek_if_due(self, now_ns: int, progress: Progress) -> None:
        is_overdue = self.clock.is_overdue(now_ns)
        if is_overdue and not self._was_overdue:  # Another loop may have begun.
            self._wait_s = _SEEKING_WAITS_S[0]
        self._was_overdue = is_overdue
        began_s = time.monotonic()
        if not self._has_new_kernels or began_s < self._sought_s + max(self._wait_s, self._rest_s):
            return
        self._has_new_kernels = False
        with suppress(OSError):  # The disk for temporary files may be full.
            self._seek(progress)
        self._sought_s = time.monotonic()
        self._rest_s = _SEEKING_REST * (self._sought_s - began_s)
        growth = _GROWTH_WITHOUT if self.clock.is_overdue(now_ns) else _GROWTH_WITH_STEPS
        self._wait_s = min(growth * self._wait_s, _SEEKING_WAITS_S[1])

    def _seek(self, progress: Progress) -> None:
        kernels = self._latest.kernels()
        if not len(kernels):
            return
        zero_ns = int(kernels.starts_ns.min())
        with TemporaryDirectory(prefix="cudaprof-") as folder:
            phases = find_phases(self._latest.stored(Path(folder), zero_ns, progress), None, progress)
        loops = phases.loops if phases else []
        if loops and (marker := marker_of(loops[-1], kernels, zero_ns)):
            self.clock.adopt(marker, kernels)


def _quiet_s(path: Path) -> float:
    """Returns how long ago a file was last written."""
    try:
        return max(time.time() - path.stat().st_mtime, 0)
    except FileNotFoundError:
        return _QUIET_S
