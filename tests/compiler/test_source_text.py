from cudaprof.compiler.source_text import first_line_of, line_of


def test_a_definition_begins_with_its_template_and_is_in_no_comment():
    text = "// __global__ void k() {}\nint a;\ntemplate <int N>\n__global__ void\n__launch_bounds__(64)\nk() {}"
    assert (line_of("k()", text), first_line_of(text.split("\n"), 6)) == (4, 3)
