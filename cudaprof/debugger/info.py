"""The pages of CUDA Info, the debugger's pane that lists what is on the GPU."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from cudaprof.debugger import info_rows
from cudaprof.debugger.listing import CellKind, Column, Row, RowFilter
from cudaprof.debugger.position import Focus
from cudaprof.debugger.running import Runner


@dataclass(frozen=True)
class InfoPage:
    """One table of what is on the GPU.

    `focus_keys` name the cells that identify a row. A `Focus` has attributes of the same names.
    """

    key: str
    title: str
    columns: tuple[Column, ...]
    read_rows: Callable[[Runner], Iterable[Row]]
    when_empty: str
    focus_keys: tuple[str, ...] = ()

    def holds_focus(self, row: Row, focus: Focus) -> bool:
        """Returns whether a row is the kernel, block, warp or lane of the thread in focus."""
        if not self.focus_keys:
            return False
        return all(row[key] == getattr(focus, key) for key in self.focus_keys)


_NO_KERNEL = "No kernel is on the GPU now."
_NO_CUDA = "The program has not used CUDA yet."
_NO_MODULE = "No module is loaded yet."

_DEVICE = Column("device", "Device", "The GPU's number.")
_SM = Column("sm", "SM", "The multiprocessor that runs it.")
_BUSY_SMS = Column("busy_sms", "Busy SMs", "Multiprocessors that hold a warp now.")
_KERNEL = Column("kernel", "Kernel", "The launch's number.")
_BLOCK = Column("block", "Block", "blockIdx.")
_CONTEXT = Column("context", "Context", "The CUcontext.", CellKind.ADDRESS)
_MODULE = Column("module", "Module", "The module's handle.", CellKind.ADDRESS)
_FUNCTION = Column("function", "Function", "Its name.", CellKind.TEXT)
_DEBUG_INFO = Column("debug_info", "Debug info", "Whether it was built with -G or -lineinfo.", CellKind.TEXT)
_STATE = Column("state", "State", "As cuda-gdb names it.", CellKind.TEXT)

DEVICES = InfoPage(
    key="devices",
    title="Devices",
    columns=(
        _DEVICE,
        Column("name", "Name", "The model.", CellKind.TEXT),
        Column("architecture", "Architecture", "As nvcc names it.", CellKind.TEXT),
        Column("sms", "SMs", "Multiprocessors."),
        _BUSY_SMS,
        Column("warps", "Warps", "The most on one multiprocessor."),
        Column("registers", "Registers", "The most for one thread."),
        Column("pci", "PCI", "Its bus and device.", CellKind.TEXT),
    ),
    read_rows=info_rows.device_rows,
    when_empty=_NO_CUDA,
)
CONTEXTS = InfoPage(
    key="contexts",
    title="Contexts",
    columns=(_CONTEXT, _DEVICE, _STATE),
    read_rows=info_rows.context_rows,
    when_empty=_NO_CUDA,
)
MODULES = InfoPage(
    key="modules",
    title="Modules",
    columns=(
        _MODULE,
        _CONTEXT,
        _DEBUG_INFO,
        Column("functions", "Functions", "How many it has."),
        Column("names", "Names", "Its first functions.", CellKind.TEXT),
    ),
    read_rows=info_rows.module_rows,
    when_empty=_NO_MODULE,
)
FUNCTIONS = InfoPage(
    key="functions",
    title="Functions",
    columns=(
        _FUNCTION,
        Column("address", "Address", "Empty until CUDA loads it, at its first use.", CellKind.ADDRESS),
        _MODULE,
        _DEBUG_INFO,
    ),
    read_rows=info_rows.function_rows,
    when_empty=_NO_MODULE,
)
KERNELS = InfoPage(
    key="kernels",
    title="Kernels",
    columns=(
        _KERNEL,
        _FUNCTION,
        _DEVICE,
        Column("grid_size", "Grid size", "gridDim."),
        Column("block_size", "Block size", "blockDim."),
        _STATE,
        _BUSY_SMS,
    ),
    read_rows=info_rows.kernel_rows,
    when_empty=_NO_KERNEL,
    focus_keys=("kernel",),
)
BLOCKS = InfoPage(
    key="blocks",
    title="Blocks",
    columns=(_KERNEL, _BLOCK, _DEVICE, _SM, _STATE),
    read_rows=info_rows.block_rows,
    when_empty=_NO_KERNEL,
    focus_keys=("kernel", "block"),
)
WARPS = InfoPage(
    key="warps",
    title="Warps",
    columns=(
        _DEVICE,
        _SM,
        Column("warp", "Warp", "Its slot on the multiprocessor."),
        _KERNEL,
        _BLOCK,
        Column("thread", "Thread", "threadIdx of its first active lane."),
        Column("active", "Active", "A bit for each lane that runs the next instruction.", CellKind.MASK),
        Column("divergent", "Divergent", "A bit for each lane that waits elsewhere.", CellKind.MASK),
        Column("pc", "PC", "The next instruction's address.", CellKind.ADDRESS),
        Column("frozen", "Frozen", "Whether you have frozen it.", CellKind.TEXT),
    ),
    read_rows=info_rows.warp_rows,
    when_empty=_NO_KERNEL,
    focus_keys=("device", "sm", "warp"),
)
LANES = InfoPage(
    key="lanes",
    title="Lanes",
    columns=(
        Column("lane", "Lane", "Its place in the warp in focus."),
        _STATE,
        Column("thread", "Thread", "threadIdx."),
        Column("pc", "PC", "Its next instruction's address.", CellKind.ADDRESS),
        Column("exception", "Exception", "What the GPU reports for it.", CellKind.TEXT),
    ),
    read_rows=info_rows.lane_rows,
    when_empty="These are the lanes of the warp in focus, and the focus is on the host.",
    focus_keys=("lane",),
)
ALLOCATIONS = InfoPage(
    key="allocations",
    title="Allocations",
    columns=(
        _DEVICE,
        _CONTEXT,
        Column("allocations", "Allocations", "Those not freed yet."),
        Column("bytes", "Bytes", "Their size, as asked for."),
        Column("since", "Since", "Earlier allocations are not counted.", CellKind.TEXT),
    ),
    read_rows=info_rows.allocation_rows,
    when_empty=_NO_CUDA,
)

_ALL = (DEVICES, CONTEXTS, MODULES, FUNCTIONS, KERNELS, BLOCKS, WARPS, LANES, ALLOCATIONS)
PAGES = {page.key: page for page in _ALL}


def filtered_rows(runner: Runner, page: InfoPage, filter_text: str) -> list[Row]:
    """Returns the rows of a page that pass a filter.

    A full GPU has thousands of warps, so their details are left out unless the filter looks at them.
    """
    row_filter = RowFilter(filter_text, page.columns, runner.debugger.radix)
    rows = list(page.read_rows(runner))
    if page is WARPS and not info_rows.BRIEF_WARP_KEYS.issuperset(row_filter.keys):
        rows = info_rows.with_warp_details(runner.debugger, rows)
    return list(filter(row_filter, rows))
