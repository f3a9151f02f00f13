import pytest

from cudaprof.symbols.shell import Shell
from cudaprof.system.progress import Progress
from cudaprof.text.decoding import decoded_line


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("# größe".encode("utf-8-sig"), "# größe"),
        ("# größe".encode("latin-1"), "# größe"),
        ("# café".encode("latin-1"), "# café"),
        ("# 学习率".encode()[:-1], "# 学习\ufffd"),
        (b"", ""),
    ],
    ids=["marked", "latin-1", "latin-1 at the end", "cut short", "empty"],
)
def test_a_source_line_is_read_in_its_own_encoding(line, text):
    assert decoded_line(line) == text


def test_each_line_that_a_script_prints_has_its_own_encoding():
    assert Shell(None, Progress()).output(r"printf 'caf\351\ncaf\303\251\n'") == "café\ncafé\n"
