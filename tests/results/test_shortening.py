import pytest

from cudaprof.results.shortening import shorten


@pytest.mark.parametrize("width", [12, 30, 60])
def test_shortened_names_fit_and_stay_distinct(width):
    names = [f"void ns::kernel<{'ns::Wrapper<' * 20}{kind}>(int, {n})" for kind in ("add", "mul") for n in "ab"]
    short = shorten([*names, "k"], width)
    assert (len(set(short.values())), short["k"]) == (5, "k")
    assert max(map(len, short.values())) <= width


def test_a_numba_kernel_loses_its_tags():
    name = f"__main__::columns[abi:v1][abi:{'cw51' * 20}](Array<float, 2, C, mutable, aligned>)"
    assert shorten([name], 60) == {name: "columns"}
