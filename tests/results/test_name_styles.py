from cudaprof.results.name_styles import NameStyle, styled


def test_suffixes_keep_instances_apart_and_clash_with_no_other_kernel():
    names = ["void f<int>()", "void f<char>()", "f_0", "g(int)"]
    assert styled(names, NameStyle.SUFFIX) == dict(zip(names, ["f_2", "f_1", "f_0", "g"], strict=True))
    assert set(styled(names, NameStyle.BASE).values()) == {"f", "f_0", "g"}
