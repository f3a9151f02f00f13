"""Tells the kernels that were written to do work, and compile to none."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from cudaprof.compiler.kernel import CompiledKernel, name_of
from cudaprof.compiler.preprocessed import Preprocessed
from cudaprof.compiler.ptx import Function
from cudaprof.compiler.toolkit import run_tool
from cudaprof.system.progress import Progress
from cudaprof.trace.names import base_name

# No kernel with more can be without work, so only the others are disassembled.
REGISTERS_OF_NOTHING = 10
_EFFECT = re.compile(r"(@\S+\s+)?(st|atom|red|call|cp|sust|trap|multimem|stmatrix)\b")
_IDLE = re.compile(r"(ret|bra|mov|ld\.param|cvta|bar|barrier)\b")
_INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(?:@\S+\s+)?(\w+)[\w.]*\s*([^;]*)")
# What is left of a test of the thread's index, and of a barrier.
_LEFT_OVER = re.compile(r"U?(MOV|LDCU?|IMAD|IADD3?|VIADD|LEA|SHF|ISETP|LOP3|PLOP3)|S2U?R|EXIT|NOP|BAR|WARPSYNC")
_EMPTY_BODY = re.compile(r"[^{]*\{(?:[\s;]|return\b|__sync\w+\(\)|\(void\)\s*\(?\w+\)?|#[^\n]*)*\}")


def does_nothing(cubin: Path, symbol: str, progress: Progress) -> bool:
    """A function ends with a branch to itself."""
    succeeded, said = run_tool("cuobjdump", ["-sass", "-fun", symbol, str(cubin)], progress)
    found = _INSTRUCTION.findall(said) if succeeded else []
    return bool(found) and all(
        _LEFT_OVER.fullmatch(opcode) or (opcode, operands.strip()) == ("BRA", hex(int(address, 16)))
        for address, opcode, operands in found
    )


def vanished(
    kernels: Sequence[CompiledKernel],
    functions: Mapping[str, Function],
    cubin: Path,
    preprocessed: Preprocessed,
    unoptimised: Callable[[], Mapping[str, Function]],
    progress: Progress,
) -> list[CompiledKernel]:
    def has_statements(kernel: CompiledKernel) -> bool:
        text = preprocessed.text_from(place) if (place := functions[kernel.symbol].place) else ""
        named = re.search(rf"\b{re.escape(base_name(kernel.name))}\b", text)
        return bool(text) and not _EMPTY_BODY.match(text, named.end() if named else 0)

    found = [
        kernel
        for kernel in kernels
        if kernel.line and (kernel.registers or 0) <= REGISTERS_OF_NOTHING
        if not any(_EFFECT.match(each.text) for each in functions[kernel.symbol].statements)
        if has_statements(kernel) and does_nothing(cubin, kernel.symbol, progress)
    ]
    # A template's arguments may switch its statements off, which only compiling it again can tell.
    plain = unoptimised() if any("<" in kernel.name for kernel in found) else {}
    idle = {name_of(symbol) for symbol, own in plain.items() if all(_IDLE.match(each.text) for each in own.statements)}
    return [kernel for kernel in found if kernel.name not in idle or "<" not in kernel.name]
