import pytest
from support import PROGRAMS, SAMPLE


@pytest.fixture
def program(build_once):
    def build(name):
        source = (SAMPLE if name in ("mixed", "remedies") else PROGRAMS) / f"{name}.cu"
        return str(build_once(name, "nvcc", "-O2", "-arch=native", source))

    return build
