"""Reads the rows of the debugger's CUDA Info pane from cuda-gdb. A row's keys name its page's columns in `info.py`."""

from collections.abc import Iterator

from cudaprof.debugger.code import modules
from cudaprof.debugger.debugger import Debugger
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.listing import Cell, Row
from cudaprof.debugger.mi import Fields
from cudaprof.debugger.position import SmKey, WarpKey, coordinates, set_bits
from cudaprof.debugger.running import Runner

# The cells that `warp_rows` has. The others come from `warp_details`.
BRIEF_WARP_KEYS = frozenset({"device", "sm", "warp", "frozen"})
_NAMES_IN_MODULE_ROW = 8
_NOT_COUNTING = (
    "Allocations are counted on request, since each then stops the program twice: Debug > Count Allocations."
)


def device_rows(runner: Runner) -> Iterator[Row]:
    for row in runner.debugger.table("devices"):
        yield {
            "device": _numeric(row, "device"),
            "name": row["name"],
            "architecture": row["sm_type"],
            "sms": _numeric(row, "num_sms"),
            "busy_sms": len(set_bits(row["active_sms_mask"])),
            "warps": _numeric(row, "num_warps"),
            "registers": _numeric(row, "num_regs"),
            "pci": row["pci_bus"],
        }


def context_rows(runner: Runner) -> Iterator[Row]:
    for row in runner.debugger.table("contexts"):
        yield {
            "context": _numeric(row, "context"),
            "device": _numeric(row, "device"),
            "state": row["state"],
        }


def module_rows(runner: Runner) -> Iterator[Row]:
    for module in modules(runner.debugger):
        first_functions = module.functions[:_NAMES_IN_MODULE_ROW]
        yield {
            "module": module.handle,
            "context": module.context,
            "debug_info": _yes_or_no(module.has_debug_info),
            "functions": len(module.functions),
            "names": ", ".join(function.name for function in first_functions),
        }


def function_rows(runner: Runner) -> Iterator[Row]:
    """Yields the functions of all modules. `symbol` has no column: it is for setting a breakpoint."""
    for module in modules(runner.debugger):
        for function in module.functions:
            yield {
                "function": function.name,
                "symbol": function.symbol,
                "address": function.address if function.is_loaded else "",
                "module": module.handle,
                "debug_info": _yes_or_no(module.has_debug_info),
            }


def kernel_rows(runner: Runner) -> Iterator[Row]:
    for row in runner.debugger.table("kernels"):
        function, _, _arguments = row["invocation"].partition(",args=")
        yield {
            "kernel": _numeric(row, "kernel"),
            "function": function.removesuffix("("),
            "device": _numeric(row, "device"),
            "grid_size": _numeric(row, "gridDim"),
            "block_size": _numeric(row, "blockDim"),
            "state": row["status"],
            "busy_sms": len(set_bits(row["sms_mask"])),
        }


def block_rows(runner: Runner) -> Iterator[Row]:
    for row in runner.debugger.table("blocks"):
        yield {
            "kernel": _numeric(row, "kernel"),
            "block": _numeric(row, "blockIdx"),
            "device": _numeric(row, "device"),
            "sm": _numeric(row, "sm"),
            "state": row["state"],
        }


def warp_rows(runner: Runner) -> Iterator[Row]:
    """Yields only which warps there are, which takes one gdb command for each GPU. `warp_details` has the rest."""
    frozen = runner.freezer.frozen
    for warp in _resident_warps(runner.debugger):
        yield {
            "device": warp.device,
            "sm": warp.sm,
            "warp": warp.warp,
            "frozen": _yes_or_no(warp in frozen),
        }


def warp_details(debugger: Debugger, sm: SmKey) -> dict[WarpKey, Row]:
    """Returns the cells that `warp_rows` leaves out, for the warps of one multiprocessor."""
    details: dict[WarpKey, Row] = {}
    for warp, row in debugger.warps(sm).items():
        details[warp] = {
            "kernel": _numeric(row, "kernel"),
            "block": _numeric(row, "blockIdx"),
            "thread": _numeric(row, "threadIdx"),
            "active": _numeric(row, "active_lanes_mask"),
            "divergent": _numeric(row, "divergent_lanes_mask"),
            "pc": _numeric(row, "active_physical_pc"),
        }
    return details


def with_warp_details(debugger: Debugger, brief_rows: list[Row]) -> list[Row]:
    """Returns rows of `warp_rows` with all their cells, which takes one gdb command for each multiprocessor."""
    warps = [warp_of_row(row) for row in brief_rows]
    details: dict[WarpKey, Row] = {}
    for sm in dict.fromkeys(warp.sm_key for warp in warps):
        details |= warp_details(debugger, sm)
    return [{**row, **details.get(warp, {})} for row, warp in zip(brief_rows, warps, strict=True)]


def warp_of_row(row: Row) -> WarpKey:
    """Returns the warp that a row of `warp_rows` is about."""
    return WarpKey(whole_number(row["device"]), whole_number(row["sm"]), whole_number(row["warp"]))


def whole_number(cell: Cell) -> int:
    """Returns a cell that is known to hold one number, as an int."""
    assert isinstance(cell, int)
    return cell


def lane_rows(runner: Runner) -> Iterator[Row]:
    for number, lane in enumerate(runner.debugger.here.lanes):
        yield {
            "lane": number,
            "state": lane.state.value,
            "thread": lane.thread or "",
            "pc": lane.address or "",
            "exception": lane.exception,
        }


def allocation_rows(runner: Runner) -> Iterator[Row]:
    """Yields the live allocations' totals for each context, and then for each device."""
    allocations = runner.allocations
    if not allocations.is_counting:
        raise Refused(_NOT_COUNTING)
    since = "the start" if allocations.from_the_start else "counting was switched on"

    def totals(contexts: list[Cell]) -> Row:
        live = allocations.live.values()
        sizes = [allocation.size_bytes for allocation in live if allocation.context in contexts]
        return {"allocations": len(sizes), "bytes": sum(sizes), "since": since}

    contexts_by_device: dict[Cell, list[Cell]] = {}
    for row in context_rows(runner):
        contexts_by_device.setdefault(row["device"], []).append(row["context"])
        yield {"device": row["device"], "context": row["context"], **totals([row["context"]])}
    for device, contexts in contexts_by_device.items():
        yield {"device": device, "context": "all", **totals(contexts)}


def _resident_warps(debugger: Debugger) -> Iterator[WarpKey]:
    for device_row in debugger.table("devices"):
        if not set_bits(device_row["active_sms_mask"]):
            continue
        device = int(device_row["device"])
        for sm_row in debugger.table("sms", f"device {device}"):
            for slot in set_bits(sm_row["active_warps_mask"]):
                yield WarpKey(device, int(sm_row["sm"]), slot)


def _numeric(row: Fields, key: str) -> Cell:
    """Returns a number or coordinates from a row of cuda-gdb, or "" if it has something else there, such as n/a."""
    text = row.get(key, "")
    if text.startswith("(") and text[1].isdecimal():
        return coordinates(text)
    if text[:1].isdecimal():
        return int(text, 0)
    return ""


def _yes_or_no(is_so: bool) -> str:
    return "yes" if is_so else "no"
