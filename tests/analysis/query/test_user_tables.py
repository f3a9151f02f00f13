from lined import LinedProgram, operator
from traces import event, records, user_line

from cudaprof.analysis.calls.table import calls_table
from cudaprof.analysis.query.sql import first_rows
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress


def test_recorded_work_has_the_operator_of_its_stack():
    program = LinedProgram()
    with program.at(3, operator("aten::linear"), operator("aten::addmm")):
        program.launch("gemm")
    with program.at(4, operator("aten::copy_")):
        program.upload()
    with program.at(5):
        program.launch("mine")
    zeroing = [user_line(6), operator("aten::zero_")]
    program.tables["memsets"].append(event("memset", 10**6, 10**6 + 5, stack=zeroing))
    trace = program.trace()
    operators = ["aten::addmm", "aten::copy_", None, "aten::zero_"]

    result, _ = first_rows(trace, "SELECT operator FROM work ORDER BY start_ns", None, Progress())
    assert result["operator"].to_pylist() == operators
    assert records(calls_table(trace, NameStyle.FULL, Progress()), "operator") == [(name,) for name in operators]


def test_calls_have_no_column_of_operators_where_no_stack_has_one():
    program = LinedProgram()
    with program.at(5):
        program.launch("mine")
    assert "operator" not in calls_table(program.trace(), NameStyle.FULL, Progress()).data.schema.names
