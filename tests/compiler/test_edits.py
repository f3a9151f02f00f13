from cudaprof.compiler.edits import moved_lines


def test_lines_are_followed_through_edits():
    assert moved_lines(list("abcdef"), list("xabCdf")) == {1: 2, 2: 3, 3: 4, 4: 5, 6: 6}
