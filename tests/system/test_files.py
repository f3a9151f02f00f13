import stat
from pathlib import Path

from cudaprof.system.files import replacing


def test_two_writers_of_one_path_each_write_a_whole_file():
    path = Path("out.csv")
    with replacing(path) as slower:
        slower.write(b"slower")
        with replacing(path) as quicker:
            quicker.write(b"quicker")
        assert path.read_bytes() == b"quicker"
    assert (path.read_bytes(), list(Path().iterdir())) == (b"slower", [path])


def test_the_partial_file_of_a_private_one_is_private():
    path = Path("out.csv")
    path.touch(0o600)
    with replacing(path):
        assert [stat.S_IMODE(file.stat().st_mode) for file in Path().iterdir()] == [0o600, 0o600]


def test_the_longest_name_can_be_written():
    path = Path("é" * 127)
    with replacing(path) as file:
        file.write(b"whole")
    assert path.read_bytes() == b"whole"
