from itertools import compress

import pyarrow as pa
import pytest
from support import calls_by_name
from support import cudaprof as run_cudaprof

import cudaprof
from cudaprof.analysis.events.labels import matching
from cudaprof.errors import CudaprofError

SCALE = "void scale<float>(float*, float)"
NAMES = [SCALE, "Gemm_128", "gemm_tn", "conv", "operator|", "core::sum", "torch/nn/a.py", "a|b", 'x"|"y', None]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("GEMM 128", ["Gemm_128"]),
        ("(float*,", [SCALE]),
        ("g.mm", []),
        ("operator|", ["operator|"]),
        ("re::sum", ["core::sum"]),
        ("/nn/", ["torch/nn/a.py"]),
        ('"a|b"', ["a|b"]),
        ('"x"|"y"', ['x"|"y']),
        ('"gemm_128"', []),
        ("gemm|conv", ["Gemm_128", "gemm_tn", "conv"]),
        ('gemm tn | "a|b" | "con"', ["gemm_tn", "a|b"]),
        (r"re:^gemm_\d+$", ["Gemm_128"]),
        ("re:(?-i)^(g|conv)", ["gemm_tn", "conv"]),
    ],
)
def test_a_text_finds_names_by_words_alternatives_or_an_expression(text, found):
    assert list(compress(NAMES, matching(pa.array(NAMES), text))) == found


def test_the_api_and_the_command_line_filter_alike_and_refuse_a_bad_expression(mixed_sqlite):
    profile = cudaprof.open(mixed_sqlite)
    by_alternatives = calls_by_name(profile.filter("blur|scale"))
    assert by_alternatives == calls_by_name(profile.filter("re:(blur|scale)$"))
    assert len(by_alternatives) == 2 < len(calls_by_name(profile))
    with pytest.raises(CudaprofError, match=r'"\(blur" is no regular expression \(missing \)'):
        profile.filter("re:(blur")
    refused = run_cudaprof("summary", mixed_sqlite, "--name", "re:(blur")
    assert (refused.returncode, "no regular expression" in refused.stderr) == (2, True)
