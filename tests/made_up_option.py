"""Declares an option that cudaprof does not have. As a script, it is cudaprof with that option."""

from cudaprof.collector.options.catalogue import OPTIONS
from cudaprof.collector.options.kinds import Count
from cudaprof.collector.options.option import RecordingOption

STACK_DEPTH = RecordingOption(
    name="stack_depth",
    kind=Count(least=1),
    default=8,
    help="Keep this many frames of each launch's stack.",
    title="Stack depth",
    variable="CUDAPROF_STACK_DEPTH",
)

if __name__ == "__main__":
    OPTIONS.append(STACK_DEPTH)

    from cudaprof.cli.main import main

    main()
