from pathlib import Path

from cudaprof.compiler.disassembly import SassInstruction
from cudaprof.compiler.inlining import Placing, placings
from cudaprof.compiler.ptx import Place

SIGMOID = Place(Path("/env/lib/python3.12/site-packages/triton/language/standard.py"), 50)
HEADER = Place(Path("/usr/local/cuda/include/cuda_fp16.hpp"), 9)
TEXTS = {1: "def kernel():", 2: "x = tl.load(p)", 3: "y = tl.sigmoid(x)", 4: "tl.store(p, y)"}


def own(line):
    return Place(Path("/home/ada/kernel.py"), line)


def placed(*code):
    instructions = [SassInstruction("k", 0, text, None, tuple(places)) for text, *places in code]
    return placings(instructions, lambda place: TEXTS[place.line])


def test_a_headers_code_is_charged_to_the_innermost_line_of_the_user():
    assert placed(("HADD2 R0, R1, R2", HEADER, own(2), own(4))) == [Placing(own(2), HEADER)]


def test_tritons_library_is_charged_to_a_call_that_has_no_code_of_its_own():
    code = [("LDG.E R2, [R4]", own(2)), ("MUFU.EX2 R3, R2", SIGMOID), ("MOV R9, R8", own(1)), ("STG [R4], R3", own(4))]
    assert placed(*code)[1] == Placing(own(3), SIGMOID, is_inferred=True)


def test_a_librarys_own_kernel_keeps_its_lines():
    assert placed(("MOV R1, R2", HEADER), ("EXIT",)) == [Placing(HEADER), Placing(None)]
