import pytest

from cudaprof.compiler import disassembly
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress


def disassembled(monkeypatch, output):
    monkeypatch.setattr(disassembly, "_symbol_names", lambda cubin: ["k"])
    monkeypatch.setattr(disassembly, "run_tool", lambda *_: (True, output))
    return disassembly.disassemble(b"", {"k"}, Progress())


@pytest.mark.parametrize("labels", ["k:\n.text.k:", "k:"], ids=["nvcc", "cuBLAS"])
def test_a_function_is_found_with_or_without_a_label_for_its_section(monkeypatch, labels):
    (instruction,) = disassembled(monkeypatch, f'\t.section\t.text.k,"ax",@progbits\n{labels}\n  /*0000*/  EXIT ;\n')
    assert (instruction.symbol, instruction.text, instruction.label) == ("k", "EXIT", None)


def test_output_without_code_is_a_failure(monkeypatch):
    with pytest.raises(CudaprofError, match="no code"):
        disassembled(monkeypatch, "")
