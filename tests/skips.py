"""With --no-skips, a test that is skipped fails, so that CI cannot leave tests out unnoticed."""

import pytest
from support import NO_CORPUS

# Those files are other people's, so a checkout need not have them.
EXPECTED_REASONS = (NO_CORPUS,)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that is skipped for an unexpected reason")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _judged((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _judged((yield), collector.config)


def _judged(report, config):
    if report.skipped and config.getoption("--no-skips"):
        reason = report.longrepr[-1] if isinstance(report.longrepr, tuple) else "it is expected to fail"
        if not reason.endswith(EXPECTED_REASONS):
            report.outcome = "failed"
            report.longrepr = f"This test must run here, and did not. {reason}"
    return report
