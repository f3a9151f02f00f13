"""The pages of CUDA Info."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from cudaprof.debugger.code import modules
from cudaprof.debugger.debugger import Debugger
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.listing import Cell, CellKind, Column, Row
from cudaprof.debugger.mi import Fields
from cudaprof.debugger.position import coordinates
from cudaprof.debugger.running import Runner

NOT_COUNTING = "Allocations are counted on request, since each then stops the program twice: Debug > Count Allocations."
WARP_KEYS = ("device", "sm", "warp")
_NO_KERNEL = "No kernel is on the GPU now."
_NO_CUDA = "The program has not used CUDA yet."
_DEVICE = Column("device", "The GPU's number.")
_SM = Column("sm", "The multiprocessor that runs it.")
_KERNEL = Column("kernel", "The launch's number.")
_BLOCK = Column("block", "blockIdx.")
_CONTEXT = Column("context", "The CUcontext.", CellKind.ADDRESS)
_MODULE = Column("module", "The module's handle.", CellKind.ADDRESS)
_DEBUG_INFO = Column("debug_info", "Whether it was built with -G or -lineinfo.", CellKind.TEXT)
_STATE = Column("state", "As cuda-gdb names it.", CellKind.TEXT)


@dataclass(frozen=True)
class InfoPage:
    key: str
    columns: tuple[Column, ...]
    rows: Callable[[Runner], Iterable[Row]]
    when_empty: str


def _number(text: str) -> Cell:
    return (
        coordinates(text)
        if text.startswith("(") and text[1].isdecimal()
        else int(text, 0)
        if text[:1].isdecimal()
        else ""
    )


def _numbers(row: Fields, **keys: str) -> dict[str, Cell]:
    """`keys` gives cuda-gdb's name for each of ours."""
    return {ours: _number(row.get(theirs, "")) for ours, theirs in keys.items()}


def _devices(runner: Runner) -> Iterable[Row]:
    for row in runner.debugger.table("devices"):
        yield _numbers(row, device="device", sms="num_sms", warps="num_warps", registers="num_regs") | {
            **{"name": row["name"], "architecture": row["sm_type"], "pci": row["pci_bus"]},
            "busy_sms": int(row["active_sms_mask"], 16).bit_count(),
        }


def _contexts(runner: Runner) -> Iterable[Row]:
    for row in runner.debugger.table("contexts"):
        yield _numbers(row, context="context", device="device") | {"state": row["state"]}


def _modules(runner: Runner) -> Iterable[Row]:
    for each in modules(runner.debugger):
        yield {
            **{"module": each.handle, "context": each.context, "debug_info": "yes" if each.has_debug_info else "no"},
            **{"functions": len(each.functions), "names": ", ".join(f.name for f in each.functions[:8])},
        }


def _functions(runner: Runner) -> Iterable[Row]:
    for module in modules(runner.debugger):
        for each in module.functions:
            yield {
                **{"function": each.name, "symbol": each.symbol, "module": module.handle},
                **{
                    "address": each.address if each.address >> 32 else "",
                    "debug_info": "yes" if module.has_debug_info else "no",
                },
            }


def _kernels(runner: Runner) -> Iterable[Row]:
    for row in runner.debugger.table("kernels"):
        yield _numbers(row, kernel="kernel", device="device", grid_size="gridDim", block_size="blockDim") | {
            "function": row["invocation"].partition(",args=")[0].removesuffix("("),
            "state": row["status"],
            "busy_sms": int(row["sms_mask"], 16).bit_count(),
        }


def _blocks(runner: Runner) -> Iterable[Row]:
    for row in runner.debugger.table("blocks"):
        yield _numbers(row, kernel="kernel", block="blockIdx", device="device", sm="sm") | {"state": row["state"]}


def _warps(runner: Runner) -> Iterable[Row]:
    """Only which there are, which takes one question for each GPU. `warp_details` has the rest."""
    debugger = runner.debugger
    for device in (int(row["device"]) for row in debugger.table("devices") if int(row["active_sms_mask"], 16)):
        for row in debugger.table("sms", f"device {device}"):
            mask = int(row["active_warps_mask"], 16)
            yield from (
                {"device": device, "sm": int(row["sm"]), "warp": n} for n in range(mask.bit_length()) if mask >> n & 1
            )


def warp_details(debugger: Debugger, device: int, sm: int) -> dict[int, Row]:
    keys = {"kernel": "kernel", "block": "blockIdx", "thread": "threadIdx", "pc": "active_physical_pc"}
    keys |= {"active": "active_lanes_mask", "divergent": "divergent_lanes_mask"}
    return {warp: _numbers(row, **keys) for warp, row in debugger.warps(device, sm).items()}


def _lanes(runner: Runner) -> Iterable[Row]:
    for number, lane in enumerate(runner.debugger.here.lanes):
        known: dict[str, Cell] = {"thread": lane.thread or "", "pc": lane.address or "", "exception": lane.exception}
        yield {"lane": number, "state": lane.state.value, **known}


def _allocations(runner: Runner) -> Iterable[Row]:
    """For each context, and then for each device."""
    if not runner.allocations.counting:
        raise Refused(NOT_COUNTING)
    since = "the start" if runner.allocations.from_the_start else "counting was switched on"
    contexts = {row["context"]: row["device"] for row in _contexts(runner)}
    groups = [(device, context, {context}) for context, device in contexts.items()]
    groups += [(d, "all", {c for c in contexts if contexts[c] == d}) for d in dict.fromkeys(contexts.values())]
    for device, context, own in groups:
        sizes = [each.size_bytes for each in runner.allocations.live.values() if each.context in own]
        yield {"device": device, "context": context, "allocations": len(sizes), "bytes": sum(sizes), "since": since}


_BUSY_SMS = Column("busy_sms", "Multiprocessors that hold a warp now.")
_FUNCTION = Column("function", "Its name.", CellKind.TEXT)
_PAGES = (
    InfoPage(
        "devices",
        (
            *(
                _DEVICE,
                Column("name", "The model.", CellKind.TEXT),
                Column("architecture", "As nvcc names it.", CellKind.TEXT),
            ),
            *(Column("sms", "Multiprocessors."), _BUSY_SMS, Column("warps", "The most on one multiprocessor.")),
            *(Column("registers", "The most for one thread."), Column("pci", "Its bus and device.", CellKind.TEXT)),
        ),
        _devices,
        _NO_CUDA,
    ),
    InfoPage("contexts", (_CONTEXT, _DEVICE, _STATE), _contexts, _NO_CUDA),
    InfoPage(
        "modules",
        (
            _MODULE,
            _CONTEXT,
            _DEBUG_INFO,
            Column("functions", "How many it has."),
            Column("names", "Its first functions.", CellKind.TEXT),
        ),
        _modules,
        "No module is loaded yet.",
    ),
    InfoPage(
        "functions",
        (
            _FUNCTION,
            Column("address", "Empty until CUDA loads it, at its first use.", CellKind.ADDRESS),
            _MODULE,
            _DEBUG_INFO,
        ),
        _functions,
        "No module is loaded yet.",
    ),
    InfoPage(
        "kernels",
        (
            _KERNEL,
            _FUNCTION,
            _DEVICE,
            Column("grid_size", "gridDim."),
            Column("block_size", "blockDim."),
            _STATE,
            _BUSY_SMS,
        ),
        _kernels,
        _NO_KERNEL,
    ),
    InfoPage("blocks", (_KERNEL, _BLOCK, _DEVICE, _SM, _STATE), _blocks, _NO_KERNEL),
    InfoPage(
        "warps",
        (
            *(_DEVICE, _SM, Column("warp", "Its slot on the multiprocessor."), _KERNEL, _BLOCK),
            Column("thread", "threadIdx of its first active lane."),
            Column("active", "A bit for each lane that runs the next instruction.", CellKind.MASK),
            Column("divergent", "A bit for each lane that waits elsewhere.", CellKind.MASK),
            Column("pc", "The next instruction's address.", CellKind.ADDRESS),
            Column("frozen", "Whether you have frozen it.", CellKind.TEXT),
        ),
        _warps,
        _NO_KERNEL,
    ),
    InfoPage(
        "lanes",
        (
            *(Column("lane", "Its place in the warp in focus."), _STATE, Column("thread", "threadIdx.")),
            Column("pc", "Its next instruction's address.", CellKind.ADDRESS),
            Column("exception", "What the GPU reports for it.", CellKind.TEXT),
        ),
        _lanes,
        "These are the lanes of the warp in focus, and the focus is on the host.",
    ),
    InfoPage(
        "allocations",
        (
            *(
                _DEVICE,
                _CONTEXT,
                Column("allocations", "Those not freed yet."),
                Column("bytes", "Their size, as asked for."),
            ),
            Column("since", "Earlier allocations are not counted.", CellKind.TEXT),
        ),
        _allocations,
        _NO_CUDA,
    ),
)
PAGES = {page.key: page for page in _PAGES}
