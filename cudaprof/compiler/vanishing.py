"""Detects kernels that have vanished: their source does work, but the optimiser has removed all of it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from cudaprof.compiler.kernel import CompiledKernel, name_of
from cudaprof.compiler.preprocessed import Preprocessed
from cudaprof.compiler.ptx import Function, Place
from cudaprof.compiler.toolkit import run_tool
from cudaprof.system.progress import Progress
from cudaprof.trace.names import base_name

# A kernel with more registers than this has work, and need not be disassembled.
MOST_REGISTERS_WITHOUT_WORK = 10
_PTX_EFFECT = re.compile(r"(@\S+\s+)?(st|atom|red|call|cp|sust|trap|multimem|stmatrix)\b")
_PTX_IDLE = re.compile(r"(ret|bra|mov|ld\.param|cvta|bar|barrier)\b")
_SASS_INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(?:@\S+\s+)?(\w+)[\w.]*\s*([^;]*)")
# The opcodes that remain even in a vanished kernel, from a test of the thread's index or from a barrier.
_SASS_LEFT_OVER = re.compile(r"U?(MOV|LDCU?|IMAD|IADD3?|VIADD|LEA|SHF|ISETP|LOP3|PLOP3)|S2U?R|EXIT|NOP|BAR|WARPSYNC")
# A body with nothing but `return`, barriers, casts to void and directives.
_EMPTY_BODY = re.compile(r"[^{]*\{(?:[\s;]|return\b|__sync\w+\(\)|\(void\)\s*\(?\w+\)?|#[^\n]*)*\}")


def has_vanished(
    kernel: CompiledKernel,
    function: Function,
    cubin: Path,
    preprocessed: Preprocessed,
    progress: Progress,
) -> bool:
    """Returns whether a kernel has statements in its source, and no work in its code."""
    if not function.place or (kernel.registers or 0) > MOST_REGISTERS_WITHOUT_WORK:
        return False
    if any(_PTX_EFFECT.match(statement.text) for statement in function.statements):
        return False
    if not _has_statements(kernel.name, function.place, preprocessed):
        return False
    return does_nothing(cubin, kernel.symbol, progress)


def _has_statements(kernel_name: str, place: Place, preprocessed: Preprocessed) -> bool:
    text = preprocessed.text_from(place)
    if not text:
        return False
    if name := re.search(rf"\b{re.escape(base_name(kernel_name))}\b", text):
        text = text[name.end() :]
    return not _EMPTY_BODY.match(text)


def does_nothing(cubin: Path, symbol: str, progress: Progress) -> bool:
    """Returns whether a kernel's SASS is no more than barriers and a test of the thread's index."""
    succeeded, output = run_tool("cuobjdump", ["-sass", "-fun", symbol, str(cubin)], progress)
    instructions = _SASS_INSTRUCTION.findall(output)
    if not succeeded or not instructions:
        return False
    for address, opcode, operands in instructions:
        # A function ends with a branch to itself.
        is_end = opcode == "BRA" and operands.strip() == hex(int(address, 16))
        if not is_end and not _SASS_LEFT_OVER.fullmatch(opcode):
            return False
    return True


def without_switched_off(
    kernels: list[CompiledKernel],
    compile_unoptimised: Callable[[], Mapping[str, Function]],
) -> list[CompiledKernel]:
    """Clears `optimised_away` for a template instance whose arguments have switched its statements off.

    Such an instance does no work even unoptimised. Checking that takes a second build, which is made only if
    some instance seems to have vanished.
    """
    suspects = {kernel.name for kernel in kernels if kernel.optimised_away and "<" in kernel.name}
    if not suspects:
        return kernels
    idle = {name_of(symbol) for symbol, function in compile_unoptimised().items() if _is_idle(function)}
    switched_off = suspects & idle
    checked = []
    for kernel in kernels:
        if kernel.name in switched_off:
            kernel = replace(kernel, optimised_away=False)
        checked.append(kernel)
    return checked


def _is_idle(function: Function) -> bool:
    return all(_PTX_IDLE.match(statement.text) for statement in function.statements)
