from cudaprof.compiler.python_source import definition_of, definitions, string_offset

TEXT = '''\
@triton.jit
def helper(x): ...

@triton.autotune(
    configs=[],
)
# A comment
@triton.jit
def tuned(x):
    helper(x)

def plain(): ...

def make():
    @cuda.jit(lineinfo=True)
    def nested(x): ...

SOURCE = """
extern "C" __global__ void __launch_bounds__(256)
in_string(float* x) {}
"""
'''


def test_kernels_are_found_with_the_line_above_which_their_notes_stand():
    kernels = [(found.name, found.first_line, found.line) for found in definitions(TEXT) if found.is_kernel]
    assert kernels == [("tuned", 4, 9), ("nested", 15, 16), ("in_string", 19, 20)]


def test_numbas_name_leads_to_its_function_and_a_plain_function_is_no_kernel():
    assert definition_of("__main__::make::nested[abi:v1][abi:cw51](Array<float, 1>)", TEXT).line == 16
    assert definition_of("plain", TEXT) is None


def test_a_strings_lines_are_moved_only_if_the_kernel_ends_where_the_compiler_says():
    text = 'x = 1\nCODE = """\n__global__ void k(float* p) {\n  if (p) { %s }\n  *p = 1;\n}\n"""\nd = {}\n'
    assert string_offset("k", text, first_line=2, lines=[2, 3, 5]) == 1
    assert [string_offset("k", text, 2, [2, last]) for last in (3, 4, 6, 7, 99)] == [None] * 5
    assert string_offset("other", text, 2, [2, 5]) is None
