"""The extra runs of a program. Each collects something that would spoil the timings of an ordinary run.

Recording, storing, opening, recovery, progress and the .cpj all follow from a declaration in `PASSES`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from cudaprof.collector.counting import MOST_CONFIGURATIONS, STALLS_SET, WAITING_WORDS, Counting
from cudaprof.collector.settings import Collector, Settings
from cudaprof.hardware.instruction_metrics import INSTRUCTION_METRICS
from cudaprof.trace.manifest import Problem

# CUPTI loads these from its own folder to read hardware counters.
COUNTER_LIBRARIES = ("libnvperf_host.so", "libnvperf_target.so")


def _unchanged(settings: Settings) -> Settings:
    return settings


@dataclass(frozen=True, kw_only=True)
class Pass:
    """One more run under our own collector, after the timed runs. Only the named `tables` of it are kept."""

    # As in "the counter pass". It also names the pass in the .cpj.
    name: str
    # What it collects, as a plural that completes "Reading the ...".
    collects: str
    # The run number, which names its folder. It is 0 or less, since timed runs count from 1.
    run: int
    tables: tuple[str, ...]
    is_wanted: Callable[[Settings], bool]
    # Flags that ask for it, to show in a message.
    example_flags: str
    # The variables that tell the collector what to collect. Empty and zero values are not set.
    variables: Callable[[Settings], Mapping[str, object]]
    # What to tell the user if it collected nothing, and none of the `failure_codes` says why.
    nothing_collected: Callable[[Settings], Problem]
    failure_codes: frozenset[str] = frozenset()
    # Whether a stored session that wants it was cut short if it lacks it. An older version may not have run it.
    is_promised: Callable[[Settings], bool] = lambda settings: True
    # Takes out of the session's settings what does not fit this pass.
    adjusted: Callable[[Settings], Settings] = _unchanged
    # Libraries that CUPTI loads from its own folder for this pass, and which a remote host then needs too.
    cupti_companions: tuple[str, ...] = ()

    @property
    def activity(self) -> str:
        """The words for a progress report."""
        return f"Reading the {self.collects}"


def _counter_variables(settings: Settings) -> dict[str, object]:
    counting = settings.counting
    assert counting
    return {
        "CUDAPROF_SET_METRICS": " ".join(counting.set_metrics),
        "CUDAPROF_NAMED_METRICS": " ".join(counting.named_metrics),
        **_launch_variables(counting),
    }


def _stall_variables(settings: Settings) -> dict[str, object]:
    assert settings.counting
    return {
        "CUDAPROF_STALLS": 1,
        "CUDAPROF_INSTRUCTION_METRICS": " ".join(INSTRUCTION_METRICS),
        **_launch_variables(settings.counting),
    }


def _launch_variables(counting: Counting) -> dict[str, object]:
    """Returns the variables that choose the launches to measure."""
    return {
        "CUDAPROF_COUNTED_WORDS": counting.kernels,
        "CUDAPROF_WAITING_WORDS": " ".join(WAITING_WORDS),
        "CUDAPROF_SKIP_LAUNCHES": counting.skip,
        "CUDAPROF_TAKE_LAUNCHES": counting.take,
        "CUDAPROF_MOST_CONFIGURATIONS": MOST_CONFIGURATIONS if counting.take else None,
    }


def _nothing_counted(settings: Settings) -> Problem:
    return Problem("nothing_counted", f"No launch was counted. Asked for: {settings.counting}.")


def _nothing_sampled(settings: Settings) -> Problem:
    return Problem("nothing_sampled", f"No launch was sampled for stalls. Asked for: {settings.counting}.")


def _without_duration_and_counts(settings: Settings) -> Settings:
    """Drops the duration, since the counter pass is far slower, and the counts, since it sees no graph's kernels."""
    selection = replace(settings.selection, duration_s=None, skip_kernels=0, take_kernels=None)
    return replace(settings, selection=selection)


COUNTERS = Pass(
    name="counter",
    collects="counters",
    run=0,
    tables=("counted", "counters"),
    is_wanted=lambda settings: bool(settings.counting and settings.counting.has_metrics),
    example_flags="--counters basic",
    variables=_counter_variables,
    nothing_collected=_nothing_counted,
    failure_codes=frozenset({"counters_failed", "no_counter_permission", "no_metric"}),
    adjusted=_without_duration_and_counts,
    cupti_companions=COUNTER_LIBRARIES,
)

STALLS = Pass(
    name="stall",
    collects="stalls",
    run=-1,
    tables=("stall_launches", "stall_samples", "instruction_counts", "sass", "cubins", "source_lines"),
    is_wanted=lambda settings: bool(settings.counting and settings.counting.has_stalls),
    example_flags="--counters stalls",
    variables=_stall_variables,
    nothing_collected=_nothing_sampled,
    failure_codes=COUNTERS.failure_codes,
    is_promised=lambda settings: bool(settings.counting and STALLS_SET in settings.counting.counters),
    adjusted=_without_duration_and_counts,
    cupti_companions=COUNTERS.cupti_companions,
)

PASSES = [COUNTERS, STALLS]


def wanted_passes(settings: Settings) -> list[Pass]:
    """Returns the passes that these settings ask for."""
    return [extra_pass for extra_pass in PASSES if extra_pass.is_wanted(settings)]


def cupti_companions(settings: Settings) -> list[str]:
    """Returns the libraries that CUPTI needs beside it for the runs and passes that these settings ask for."""
    companions = list(COUNTER_LIBRARIES) if settings.gpu_metrics else []
    for extra_pass in wanted_passes(settings):
        companions += extra_pass.cupti_companions
    return list(dict.fromkeys(companions))


def pass_of(run: int) -> Pass | None:
    """Returns the pass that has this run number, or None for a timed run."""
    for extra_pass in PASSES:
        if extra_pass.run == run:
            return extra_pass
    return None


def settings_of_run(settings: Settings, run: int) -> Settings:
    """Returns the session's settings as they apply to one of its runs or passes."""
    extra_pass = pass_of(run)
    if extra_pass is None:
        return settings
    plain = replace(settings, collector=Collector.CUPTI, traces=(), stacks=False, memory=False, gpu_metrics=False)
    return extra_pass.adjusted(plain)
