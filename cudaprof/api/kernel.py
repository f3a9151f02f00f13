"""All that a run knows of one kernel."""

from typing import Any

import pyarrow as pa

from cudaprof.reports.kernel_page import pages_json, pages_text
from cudaprof.sessions.kernel_pages import KernelPages


class Kernel:
    """One kernel's page. Get one from `Profile.kernel`, and print it to read it.

    Its attributes are the keys of `cudaprof kernel --format json`. `base` is the same kernel in the base, or None.
    """

    def __init__(self, pages: KernelPages) -> None:
        self._pages = pages
        facts = pages_json(pages)
        self.name: str = facts["name"]
        self.variant: str = facts["variant"]
        self.verdict: str = facts["verdict"]
        self.advice: str | None = facts["advice"]
        self.figures: dict[str, Any] = facts["figures"]
        self.occupancy_advice: str | None = facts["occupancy_advice"]
        self.roofs: dict[str, float] | None = facts["roofs"]
        self.absent: dict[str, str] = facts["absent"]
        self.variants: pa.Table = pa.Table.from_pylist(facts["variants"])
        self.histogram: pa.Table = pa.Table.from_pylist(facts["histogram"])
        self.callers: pa.Table = pa.Table.from_pylist(facts["callers"])
        self.stalls: pa.Table = pa.Table.from_pylist(facts["stalls"])
        self.lines: pa.Table = pa.Table.from_pylist(facts["lines"])
        self.base: Kernel | None = Kernel(KernelPages(pages.base)) if pages.base else None
        self.changes: list[dict[str, Any]] = facts["changes"]

    def __repr__(self) -> str:
        return f"<Kernel {self.name!r}: {self.verdict}>"

    def __str__(self) -> str:
        return pages_text(self._pages, None)
