from cudaprof.cli import terminal
from cudaprof.cli.options import RunOption, SourceArgument


def output(source: SourceArgument, run: RunOption = 1) -> None:
    """Print what the recorded program wrote to stdout and stderr."""
    from cudaprof.sessions.opening import open_source, read_output

    with terminal.progress_bar() as progress:
        opened = open_source(source, run, progress)
    print(read_output(opened.file, opened.session, opened.run), end="")
