import pytest

from cudaprof.results.name_styles import NameStyle, styled
from cudaprof.results.shortening import shorten
from cudaprof.trace.names import base_name, demangle


@pytest.mark.parametrize(
    ("name", "base"),
    [
        ("void scale<float>(float*, float)", "scale"),
        ("img::blur(float*)", "blur"),
        ("void at::(anonymous namespace)::fill<at::f(int)::{lambda(int)#1}>(int)", "fill"),
        ("std::enable_if<(2 > 1), void>::type gemv<int, (bool)0>(int)", "gemv"),
        ("void run<binary_operator<plus<void> >, long>(int)", "run"),
        ("void run<&Less::operator<< >(int)", "run"),
        ("ampere_sgemm_128x64_nn", "ampere_sgemm_128x64_nn"),
        ("fused add and relu", "fused add and relu"),
    ],
)
def test_base_name(name, base):
    assert base_name(name) == base


def test_suffixes_keep_instances_apart_and_clash_with_no_other_kernel():
    names = ["void f<int>()", "void f<char>()", "f_0", "g(int)"]
    assert styled(names, NameStyle.SUFFIX) == dict(zip(names, ["f_2", "f_1", "f_0", "g"], strict=True))
    assert set(styled(names, NameStyle.BASE).values()) == {"f", "f_0", "g"}


def test_demangling_has_no_length_limit():
    assert demangle("_Z5scaleIfEvPT_S0_") == "void scale<float>(float*, float)"
    assert demangle("_Z1fI" + "10long_name_" * 200 + "Evv") == f"void f<{', '.join(['long_name_'] * 200)}>()"
    assert demangle("_Znonsense") is None


@pytest.mark.parametrize("width", [12, 30, 60])
def test_shortened_names_fit_and_stay_distinct(width):
    names = [f"void ns::kernel<{'ns::Wrapper<' * 20}{kind}>(int, {n})" for kind in ("add", "mul") for n in "ab"]
    short = shorten([*names, "k"], width)
    assert (len(set(short.values())), short["k"]) == (5, "k")
    assert max(map(len, short.values())) <= width
