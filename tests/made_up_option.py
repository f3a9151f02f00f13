"""Declares options that cudaprof does not have. As a script, it is cudaprof with those options."""

from cudaprof.collector.options.catalogue import OPTIONS
from cudaprof.collector.options.kinds import Count, Switch
from cudaprof.collector.options.option import RecordingOption

STACK_DEPTH = RecordingOption(
    name="stack_depth",
    kind=Count(least=1),
    default=8,
    help="Keep this many frames of each launch's stack.",
    title="Stack depth",
    variable="CUDAPROF_STACK_DEPTH",
)
SYMBOLS = RecordingOption(
    name="symbols",
    kind=Switch(),
    default=True,
    help="Look up the names of functions.",
    title="Symbols",
    variable="CUDAPROF_SYMBOLS",
)

if __name__ == "__main__":
    OPTIONS.extend([STACK_DEPTH, SYMBOLS])

    from cudaprof.cli.main import main

    main()
