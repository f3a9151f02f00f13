"""The processes that led to a process. collector/native/lineage.cpp notes the same facts in a spool file."""

import os
import re
import signal
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cudaprof.system.processes import PROC, ProcessStatus, RunningProcess, read_status, this_pid

_NS_PER_SECOND = 10**9


@dataclass(frozen=True)
class Ancestor:
    """One process of a lineage, which begins with the process in question and goes on with its parent.

    `variables` is the environment that it was started with. `is_recorded` says that this had the collector's variables.
    `identity` is BOOT_ID:PID:START_TICKS, and `group` its process group. `hydra_port` is set for a proxy of
    MPICH's launcher. `controls_jobs` says that it ignores SIGTTOU, as a shell with job control does.
    """

    identity: str
    started_ns: int
    group: int
    controls_jobs: bool = False
    hydra_port: str = ""
    executable: str = ""
    command_hash: str = ""
    is_recorded: bool = False
    variables: Mapping[str, str] = field(default_factory=dict)

    @property
    def machine(self) -> str:
        """Names the running kernel, which containers share with their host."""
        return self.identity.partition(":")[0]

    def is_prompt_of(self, child: "Ancestor") -> bool:
        """Tells whether this is an interactive shell, at which someone typed the child's command."""
        return self.controls_jobs and self.group != child.group


def parse_lineage(notes: Sequence[str]) -> list[Ancestor]:
    """Reads a spool's notes, each of which has a line of `key=value` for each fact. A damaged note ends the list."""
    lineage = []
    with suppress(KeyError, ValueError):
        for note in notes:
            facts = dict(line.split("=", 1) for line in note.split("\n") if line)
            ancestor = Ancestor(
                identity=facts["identity"],
                started_ns=int(facts["started_ns"]),
                group=int(facts["group"]),
                controls_jobs=facts["controls_jobs"] == "1",
                hydra_port=facts.get("hydra_port", ""),
                executable=facts.get("executable", ""),
                command_hash=facts["command_hash"],
                is_recorded="is_recorded" in facts,
                variables=facts,
            )
            lineage.append(ancestor)
    return lineage


def our_lineage() -> list[Ancestor]:
    """Returns this process and those above it, with the facts that a recorder needs. Without /proc it is empty."""
    boot = _read(PROC / "sys/kernel/random/boot_id").strip()
    lineage = []
    pid = this_pid()
    while pid and (status := read_status(pid)):
        lineage.append(_describe(status, boot))
        pid = status.parent
    return lineage


def _describe(status: ProcessStatus, boot: str) -> Ancestor:
    process = status.process
    # MPICH's launcher names the job in no variable. But its proxies, one on each host, all report to one port.
    hydra_port = re.search(r"hydra_pmi_proxy\0--control-port\0([^\0]+)", _read(process.folder / "cmdline"))
    entries = _read(process.folder / "environ").split("\0")
    executable = ""
    with suppress(OSError):  # Another user's process keeps it to itself.
        executable = (process.folder / "exe").readlink().name
    return Ancestor(
        identity=f"{boot}:{process.pid}:{process.start_ticks}",
        started_ns=_started_ns(process.start_ticks),
        group=status.group,
        controls_jobs=_ignores(process, signal.SIGTTOU),
        hydra_port=hydra_port[1] if hydra_port else "",
        executable=executable,
        variables=dict(entry.split("=", 1) for entry in entries if "=" in entry),
    )


def _ignores(process: RunningProcess, signal_number: int) -> bool:
    """Reads the process's mask of ignored signals, whose lowest bit stands for signal 1."""
    mask = re.search(r"^SigIgn:\s*(\w+)", _read(process.folder / "status"), re.MULTILINE)
    return bool(mask and int(mask[1], 16) & (1 << (signal_number - 1)))


def _started_ns(ticks: int) -> int:
    """Returns the end of the tick in which a process started, so that it never seems older than it is."""
    booted_ns = time.time_ns() - time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    return booted_ns + (ticks + 1) * _NS_PER_SECOND // os.sysconf("SC_CLK_TCK")


def _read(path: Path) -> str:
    """Returns a file of /proc, or an empty text for one that another user's process keeps to itself."""
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
