from dataclasses import asdict
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption
from cudaprof.errors import CudaprofError
from cudaprof.hardware.devices import NoDriver, find_gpus


def devices(
    source: Annotated[
        str | None, typer.Argument(metavar="[SOURCE]", help="Show the devices that this session stored instead.")
    ] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show the attributes of this machine's GPUs, with their clocks, memory, power and temperature."""
    from cudaprof.reports.properties import device_sections, stored_device_sections
    from cudaprof.reports.text import sections_text
    from cudaprof.sessions.opening import find_session

    if source is None:
        try:
            machine = find_gpus()
        except NoDriver as error:
            raise CudaprofError(f"{error} `cudaprof devices SOURCE` shows a session's devices.") from error
        origin = machine.source
        gpus = list(machine.gpus)
        sections = device_sections(gpus, "Now")
    else:
        with terminal.progress_bar() as progress:
            _, session = find_session(source, progress)
        origin = "session"
        gpus = session.devices
        sections = stored_device_sections(session)

    if format is Format.JSON:
        terminal.print_json({"source": origin, "devices": [asdict(gpu) for gpu in gpus]})
    elif format is Format.CSV:
        records = [
            {"identity": gpu.identity, "name": gpu.name, "key": key, "value": str(value)}
            for gpu in gpus
            for key, value in {**gpu.attributes, **gpu.state}.items()
        ]
        terminal.print_csv(records)
    elif gpus:
        print(sections_text(sections))
    if not gpus:
        terminal.notice("No device is known.")
