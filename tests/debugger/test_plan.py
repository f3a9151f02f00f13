import pytest

from cudaprof.debugger.errors import Refused
from cudaprof.debugger.plan import require_harmless


@pytest.mark.parametrize("expression", ["'$_shell'(\"true\")", "'a, i = 1, b'"])
def test_quotes_hide_no_change(expression):
    with pytest.raises(Refused, match="may only read"):
        require_harmless(expression)
