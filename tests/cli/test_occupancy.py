import pytest
from support import cudaprof_json


@pytest.mark.parametrize(
    ("launch", "percent", "limiter", "advice"),
    [
        ((256, 56, 0), 50, "registers", "At 48 registers, occupancy rises to 62.5% with 256-thread blocks."),
        (
            (256, 32, 40000),
            62.5,
            "shared memory",
            "At 37,888 bytes of shared memory, occupancy rises to 75% with 256-thread blocks.",
        ),
        ((32, 32, 0), 50, "block size", "With 256-thread blocks, occupancy rises to 100%."),
        ((256, 32, 0), 100, "none", None),
    ],
)
def test_the_calculator_names_the_smallest_change_that_helps(launch, percent, limiter, advice):
    flags = (f"--{flag}={value}" for flag, value in zip(("block", "registers", "shared"), launch, strict=True))
    found = cudaprof_json("occupancy", "--arch", "sm_90", *flags)
    assert (found["occupancy_percent"], found["limiter"], found["advice"]) == (percent, limiter, advice)


def test_the_curve_over_registers_steps_where_the_advice_says():
    flags = ("--arch=sm_90", "--block=256", "--registers=56", "--over=registers")
    assert cudaprof_json("occupancy", *flags)["curve"][2] == {"from": 41, "to": 48, "occupancy_percent": 62.5}
