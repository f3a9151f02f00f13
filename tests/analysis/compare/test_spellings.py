import pytest

from cudaprof.analysis.compare.spellings import same_kernels


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("void add<float>(const T1 *, T1 *)", "void add<float>(float const*, float*)", True),
        ("void k<int=4, bool=1>(float const *)", "void k<4, true>(float const*)", True),
        ("void <unnamed>::k<(int)4, (bool)0>(T1)", "void (anonymous namespace)::k<4ul, false>(int)", True),
        ("k", "void k<4>(int)", True),
        ("void k<4>(int)", "void k<8>(int)", False),
        ("void k<float>(T1)", "void k<double>(double)", False),
    ],
)
def test_tools_spellings_of_one_kernel_match(old, new, same):
    assert same_kernels({old}, {new}) == ({old: new} if same else {})
