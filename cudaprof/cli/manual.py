from pathlib import Path
from typing import Annotated

import platformdirs

from cudaprof.cli import terminal
from cudaprof.cli.options import output_argument


def manual(
    folder: Annotated[Path | None, output_argument(help="Where to put it, if not in your cache folder.")] = None,
) -> None:
    """Write the manual as HTML, and print the path of its first page."""
    from cudaprof.reports.manual import write_manual

    terminal.print_for_shell(write_manual(folder or platformdirs.user_cache_path("cudaprof") / "manual"))
