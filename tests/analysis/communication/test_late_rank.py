import pytest
from jobs import Collective, Compute, Sleep, pipeline, played

from cudaprof.analysis.findings.ranking import findings
from cudaprof.analysis.ranks.table import find_ranks
from cudaprof.reports import ranks as reports
from cudaprof.reports.communication import Verdict
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress

PAIR = (0, 1)
FOUR = (0, 1, 2, 3)
STEP = [Compute(1000), Compute(200, "relu", line=11), Collective(FOUR)]


def late_rank(trace, *keys):
    late = Verdict.of(trace, Progress()).late_rank_json()
    return late and tuple(late[key] for key in keys)


def ranks_of(trace):
    return find_ranks(trace, NameStyle.FULL, Progress())


def found(trace):
    return {finding.code: finding for finding in findings(trace, None, Progress())}


@pytest.mark.parametrize("rank", [0, 2])
@pytest.mark.parametrize(
    ("extra", "cause"), [(Sleep(600, line=77), "idle"), (Compute(600, "relu", line=77), "compute")], ids=str
)
def test_the_late_rank_is_named_with_its_line_though_others_take_longer(rank, extra, cause):
    programs = [STEP] * 4
    programs[rank] = [Sleep(800), STEP[0], extra, *STEP[1:]]
    trace = played(*([Sleep(800), *STEP] if program is STEP else program for program in programs))
    assert late_rank(trace, "rank", "cause", "line", "delay_ns") == (rank, cause, 77, 7 * 601_000)
    finding = found(trace)["late_rank"]
    assert (finding.culprit.line, finding.stake_ns) == (77, pytest.approx(601_000, rel=0.2))
    assert f"for rank {rank} in their collectives" in finding.evidence


@pytest.mark.parametrize("kind", ["broadcast", "all-to-all"])
def test_a_rank_is_late_though_the_others_wait_before_the_all_reduce(kind):
    step = [Collective(FOUR, kind), *STEP]
    trace = played([Sleep(600, line=77), *step], step, step, step)
    assert late_rank(trace, "rank", "line", "delay_ns") == (0, 77, 7 * 601_000)


def test_waiting_for_a_late_rank_is_not_offered_for_overlapping():
    stakes_ns = {code: finding.stake_ns for code, finding in found(played(*[STEP] * 3, [Compute(2000), *STEP])).items()}
    assert stakes_ns == {"late_rank": pytest.approx(2e6, rel=0.01), "communication": pytest.approx(1e5, rel=0.01)}


def test_ranks_that_take_turns_at_being_last_are_not_late():
    programs = [[Compute(1000 + 300 * (turn == rank)), Collective(PAIR)] for rank in PAIR for turn in PAIR]
    trace = played(programs[0] + programs[1], programs[2] + programs[3])
    assert late_rank(trace) is None


@pytest.mark.parametrize("setup", [[], [Collective(FOUR, "broadcast")]], ids=["at once", "after a broadcast"])
def test_a_late_start_is_no_lateness(setup):
    assert late_rank(played(*[setup + STEP * 8] * 3, [*setup, Sleep(50_000), *STEP * 8], steps=1)) is None


def test_a_single_delay_counts_only_if_it_is_long():
    def delayed(us):
        return played(*[STEP * 8] * 3, [*STEP * 4, Sleep(us, line=77), *STEP * 4], steps=1)

    assert (late_rank(delayed(1000)), late_rank(delayed(9000), "rank", "line")) == (None, (3, 77))


def test_all_ranks_of_a_slow_host_are_named():
    slow = [Compute(500), *STEP]
    assert late_rank(played(STEP, STEP, slow, slow), "rank", "also")[1][0]["rank"] == 3


def test_a_slower_stage_of_a_pipeline_is_not_blamed():
    trace = played(*pipeline())
    ranks = ranks_of(trace)
    assert (ranks.straggler, late_rank(trace), "late_rank" in found(trace)) == (None, None, False)
    assert [[member.rank for member in team] for team in ranks.teams] == [[0, 1], [2, 3]]
    assert "They do 2 kinds of work" in reports.verdict(ranks)


def test_a_slow_replica_of_a_stage_is_blamed_and_not_the_stage_that_it_holds_up():
    trace = played(*pipeline(second=[Compute(400, line=77)]))
    assert late_rank(trace, "rank", "line", "also") == (1, 77, [])
    straggler = ranks_of(trace).straggler
    assert (straggler.member.rank, straggler.lag_ns, straggler.also) == (1, 8 * 400_000, [])


@pytest.mark.parametrize("has_notes", [True, False])
def test_stages_without_replicas_are_not_compared(has_notes):
    first = [Compute(1000), Collective(PAIR, "send", peer=1), Collective(PAIR, bytes=4)]
    second = [Collective(PAIR, "receive", peer=0), Compute(1000), Compute(1000), Collective(PAIR, bytes=4)]
    trace = played(first, second, has_notes=has_notes)
    assert (ranks_of(trace).straggler, late_rank(trace)) == (None, None)


@pytest.mark.parametrize("has_notes", [True, False])
def test_equal_stages_are_not_blamed_for_ending_one_after_another(has_notes):
    def stage(rank):
        receive = [Collective(FOUR, "receive", peer=rank + 1)] if rank < 3 else [Compute(10, "embed")]
        send = [Collective(FOUR, "send", peer=rank - 1)] if rank > 0 else [Compute(10, "loss")]
        return [*receive, Compute(1000), *send, Collective(FOUR, bytes=4)]

    trace = played(*map(stage, FOUR), has_notes=has_notes)
    assert late_rank(trace) is None
    finding = found(trace)["communication"]
    # Fewer bytes do not shorten the waiting, and without the sends' notes it is not known.
    assert ("micro-batches" in finding.remedy) is has_notes
    assert ("That includes any time spent waiting" in finding.evidence) is not has_notes


def test_ranks_with_other_kernels_are_not_compared():
    assert (
        ranks_of(played([Compute(900, "encode"), Collective(PAIR)], [Compute(100), Collective(PAIR)])).straggler is None
    )


def test_ranks_that_send_to_each_other_but_launch_the_same_are_compared():
    first = [Compute(1000), Collective(PAIR, "send", peer=1), Collective(PAIR, "receive", peer=1)]
    second = [Compute(1500), Collective(PAIR, "receive", peer=0), Collective(PAIR, "send", peer=0)]
    assert ranks_of(played(first, second)).straggler.member.rank == 1


@pytest.mark.parametrize(("own_work", "expected"), [([], (1,)), ([Compute(10, "embed")], None)])
def test_ranks_that_send_and_reduce_tensors_are_replicas_unless_each_has_its_own_kernels(own_work, expected):
    first = [*own_work, Compute(1000), Collective(PAIR, "send", peer=1), Collective(PAIR)]
    second = [Compute(1000), Collective(PAIR, "receive", peer=0), Compute(500, "spin"), Collective(PAIR)]
    assert late_rank(played(first, second), "rank") == expected


def test_many_small_collectives_are_found_with_their_line():
    small = Collective(PAIR, bytes=4096, us=20, line=55)
    finding = found(played(*[[*STEP[:2], *[small] * 10]] * 2, steps=20))["small_collectives"]
    assert (finding.culprit.line, finding.stake_ns) == (55, pytest.approx(9 * 20_000, rel=0.1))
    assert finding.evidence.startswith("9 collectives of typically 4.00 KiB follow another small one in each step")


@pytest.mark.parametrize(
    "layer", [[Compute(50), Collective(PAIR, bytes=4096, us=20)], [Collective(PAIR, bytes=1 << 24)]], ids=str
)
def test_collectives_that_are_large_or_feed_the_next_layer_cannot_be_merged(layer):
    assert "small_collectives" not in found(played(*[[*STEP[:2], *layer * 10]] * 2, steps=20))
