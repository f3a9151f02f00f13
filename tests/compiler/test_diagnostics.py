from cudaprof.compiler.diagnostics import read_diagnostics


def test_messages_of_every_stage_have_their_places(tmp_path):
    said = """In file included from /tmp/unit.cu:1:
a (1).cu:2:10: fatal error: absent.h: No such file or directory
b.cuh(7): error: no operator "+" matches these operands
    x = y(3): error: z;
          detected during instantiation of "void k<T>() [with T=S]" at line 12 of a.cu
a.cu(8): warning #550-D: variable "a" was set but never used
ptxas error   : Entry function 'k' uses too much shared data
"""
    assert [(each.is_error, each.file and each.file.name, each.line) for each in read_diagnostics(said, tmp_path)] == [
        (True, "a (1).cu", 2),
        (True, "b.cuh", 7),
        (True, "a.cu", 12),
        (False, "a.cu", 8),
        (True, None, None),
    ]
