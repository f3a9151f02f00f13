import scenes
from scenes import TILES, needs_renderdoc
from support import cudaprof

from cudaprof.debugger.running import Move
from cudaprof.frames.stepping import LISTING, Pixel

pytestmark = needs_renderdoc


def test_steps_follow_the_source(frames, replay_of):
    with replay_of(frames) as replay:
        run = replay.debug(Pixel(TILES[1], 70, 20))

    def lines(*moves, stops=()):
        at, stops = 0, {(run.steps[0].line.file, line) for line in stops}
        return [run.steps[at := run.after(at, move, stops)].line.number if at < run.last else None for move in moves]

    assert lines(*[Move.OVER] * 11) == [13, 14, 15, 16, 14, 15, 16, 14, 18, 19, 19]
    assert lines(*[Move.INTO] * 7) == [13, 14, 15, 7, 8, 15, 16]
    assert lines(*[Move.CONTINUE] * 4, stops=[15]) == [15, 15, 19, None]
    assert lines(Move.CONTINUE, Move.OUT, Move.OVER, Move.OVER, Move.OVER, Move.OVER, stops=[7]) == [
        7,
        15,
        16,
        14,
        15,
        7,
    ]


def test_without_debug_information_it_steps_through_the_listing(build_once, replay_of):
    assert cudaprof("frame", "capture", "--", *scenes.scene(build_once, debug_info=False)).returncode == 0
    with replay_of("cudaprof.cpj") as replay:
        run = replay.debug(Pixel(TILES[1], 70, 20))
    assert list(run.texts) == [LISTING]
    assert run.steps[run.after(0, Move.OVER)].line.number > run.steps[0].line.number
