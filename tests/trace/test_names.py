import pytest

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


def test_demangling_has_no_length_limit():
    assert demangle("_Z5scaleIfEvPT_S0_") == "void scale<float>(float*, float)"
    assert demangle("_Z1fI" + "10long_name_" * 200 + "Evv") == f"void f<{', '.join(['long_name_'] * 200)}>()"
    assert demangle("_Znonsense") is None
