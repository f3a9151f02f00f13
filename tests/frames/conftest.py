import pytest


@pytest.fixture(autouse=True)
def _without_display(no_display):
    pass
