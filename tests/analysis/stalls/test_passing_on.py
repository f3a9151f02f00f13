import pytest

from cudaprof.analysis.stalls.causes import Step
from cudaprof.analysis.stalls.passing_on import charge_routines, charge_turns

REMAINDER = "$__internal_0_$__cuda_sm20_rem_u64"
DIVISION = "$__internal_1_$__cuda_sm20_div_u64"


def charged_of(*rows):
    """Takes each instruction's text, label and shares."""
    waiting = [shares for _, _, shares in rows]
    charged = [dict(shares) for shares in waiting]
    charge_routines([Step(text, label, 0) for text, label, _ in rows], waiting, charged)
    return [sum(shares.values()) for shares in charged]


def test_a_routine_is_charged_to_its_calls_as_often_as_each_runs():
    assert charged_of(
        (f"CALL.REL.NOINC `({REMAINDER})", None, {"selected": 3}),
        (f"CALL.REL.NOINC `({REMAINDER})", None, {"selected": 1}),
        ("EXIT", None, {"drain": 6}),
        ("MUFU.RCP R10, R10", REMAINDER, {"wait": 50}),
        ("RET.REL.NODEC R2", ".L_x_1", {"wait": 30}),
        ("FADD R1", "$_Z1kv$_Z4mineff", {"wait": 10}),
    ) == pytest.approx([63, 21, 6, 0, 0, 10])


def test_a_routine_that_another_calls_reaches_the_users_line():
    assert charged_of(
        (f"CALL.REL.NOINC `({REMAINDER})", None, {}),
        (f"CALL.REL.NOINC `({DIVISION})", REMAINDER, {"wait": 10}),
        ("MUFU.RCP R10, R10", DIVISION, {"wait": 90}),
    ) == pytest.approx([100, 0, 0])


def test_waits_for_a_turn_stay_if_nothing_was_seen_to_run():
    charged = [{"not_selected": 100.0}, {}]
    charge_turns(charged)
    assert charged == [{"not_selected": 100}, {}]
