"""The counts are those of torch.utils.flop_counter, except where it counts work that no kernel does."""

import json

import pytest

from cudaprof.analysis.code.operations import operations

HEADS = [2, 4, 16, 8]
FLASH = "_scaled_dot_product_flash_attention"
IMAGES = [2, 8, 10, 10]


def count(operator, shapes, settings=None):
    by_position = [(settings or {}).get(position) for position in range(16)]
    counted = operations(f"aten::{operator}", json.dumps(shapes), None, json.dumps(by_position))
    return counted and counted.count


@pytest.mark.parametrize(
    ("operator", "shapes", "settings", "expected"),
    [
        ("mm", [[3, 5], [5, 7]], None, 210),
        ("addmm", [[7], [3, 5], [5, 7]], None, 210),
        ("baddbmm", [[1], [2, 3, 5], [2, 5, 7]], None, 420),
        ("mv", [[3, 5], [5]], None, 30),
        (FLASH, [HEADS, HEADS, HEADS], {4: False}, 65536),
        (FLASH, [HEADS, [2, 1, 16, 8], [2, 1, 16, 8]], {4: False}, 65536),
        (FLASH, [HEADS, HEADS, HEADS], {4: True}, 65536 * 17 // 32),
        (f"{FLASH}_backward", [HEADS, HEADS, HEADS, HEADS], {11: False}, 163840),
        ("convolution", [IMAGES, [6, 4, 3, 3]], {3: [2, 2], 4: [1], 5: [1, 1], 6: False}, 21600),
        ("convolution", [IMAGES, [8, 3, 3, 3]], {3: [2, 2], 4: [0], 5: [1, 1], 6: True}, 86400),
        (
            "convolution_backward",
            [[2, 6, 5, 5], IMAGES, [6, 4, 3, 3]],
            {4: [2, 2], 5: [1, 1], 6: [1, 1], 7: False, 10: [False, True, True]},
            21600,
        ),
    ],
)
def test_operations_follow_from_the_arguments(operator, shapes, settings, expected):
    assert count(operator, shapes, settings) == expected


@pytest.mark.parametrize(
    ("operator", "shapes"),
    [
        ("mm", [[3, 5]]),
        ("mm", [[3, 5], [6, 7]]),
        ("mm", [[3, "x"], [5, 7]]),
        ("mm", [[0, 5], [5, 7]]),
        ("mm", {"not": "a list"}),
        (FLASH, [HEADS, HEADS, HEADS]),
        ("convolution", [IMAGES, [6, 4, 3, 3]]),
    ],
)
def test_arguments_that_do_not_tell_give_no_count(operator, shapes):
    assert count(operator, shapes) is None
