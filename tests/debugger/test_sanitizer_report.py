from cudaprof.debugger.sanitizer import Tool
from cudaprof.debugger.sanitizer_report import read_check


def test_a_race_whose_record_is_cut_short_still_counts():
    report = b"<ComputeSanitizerOutput><record><kind>Hazard</kind><what><text>A race</text><thread0><threadIdx><x>1"
    check = read_check(Tool.RACECHECK, report, log="", exit_code=-9)
    assert [(error.message, error.thread) for error in check.errors] == [("A race", None)]
