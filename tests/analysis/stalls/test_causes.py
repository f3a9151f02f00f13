from cudaprof.analysis.stalls.causes import Causes, Step

NONE = 7


def step(text, holds=NONE, waits=(), label=None):
    return Step(text, label, holds << 5 | NONE << 8 | sum(1 << (11 + board) for board in waits))


def test_a_wait_goes_to_the_load_of_its_scoreboard_and_its_kind():
    causes = Causes(
        [step("LDG.E R2", holds=0), step("LDG.E R3", holds=1), step("LDS R4", holds=0), step("FADD R5", waits=[0])]
    )
    assert causes.of(3, "long_scoreboard") == [0]
    assert causes.of(3, "short_scoreboard") == [2]
    assert causes.of(3, "not_selected") == []


def test_a_load_that_was_waited_for_is_done():
    causes = Causes(
        [step("LDG.E R2", holds=0), step("FADD R3", waits=[0]), step("LDG.E R2", holds=0), step("FADD R3", waits=[0])]
    )
    assert causes.of(3, "long_scoreboard") == [2]


def test_a_load_of_the_previous_turn_is_found_but_not_one_that_never_leads_there():
    steps = [
        step("LDG.E R9", holds=0),
        step("EXIT"),
        step("FADD R3", waits=[0], label=".L_x_0"),
        step("LDG.E R2", holds=0),
        step("@P0 BRA `(.L_x_0)"),
    ]
    assert Causes(steps).of(2, "long_scoreboard") == [3]


def test_a_wait_for_asynchronous_copies_goes_to_the_copies():
    steps = [step("LDGSTS.E [R1]"), step("LDGSTS.E [R2]"), step("LDGDEPBAR", holds=0), step("DEPBAR.LE SB0, 0x0")]
    assert Causes(steps).of(3, "long_scoreboard") == [0, 1]


def test_a_wait_at_a_barrier_goes_to_the_nearest_before_it():
    steps = [step("BAR.SYNC 0x0"), step("BAR.SYNC 0x0"), step("MOV R1"), step("FADD R2")]
    assert Causes(steps).of(3, "barrier") == [1]


def test_a_wait_for_stores_goes_to_the_exit_and_not_to_the_code_behind_it():
    assert Causes([step("STG.E [R2], R1"), step("@P0 EXIT"), step("FADD R2")]).of(2, "drain") == [1]


def test_a_wait_for_stores_goes_to_atomics_if_there_are_no_other_stores():
    steps = [step("@P0 EXIT"), step("REDG.E.ADD.F32 [R4], R3"), step("EXIT"), step("BRA `(.L_x_0)")]
    assert [Causes(steps).of(index, "drain") for index in (1, 3)] == [[0], [1]]
    assert Causes([step("STG.E [R2], R1"), *steps]).of(4, "drain") == [3]
