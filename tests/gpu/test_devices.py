import json
import os
import subprocess
import sys

import pytest
from support import act, cudaprof_json
from support import cudaprof as run

from cudaprof.gui.dialogs.properties import DevicesDialog

pytestmark = pytest.mark.gpu


def test_attributes_and_state_agree_with_nvidia_smi():
    found = cudaprof_json("devices")
    fields = "--query-gpu=uuid,name,compute_cap,clocks.max.sm,clocks.max.memory,driver_version,temperature.gpu"
    listed = subprocess.check_output(["nvidia-smi", fields, "--format=csv,noheader,nounits"], text=True)
    device = found["devices"][0]
    theirs = next(line for line in listed.splitlines() if device["identity"] in line).split(", ")
    attributes, state = device["attributes"], device["state"]
    print(found["source"], len(attributes), "attributes;", state)
    assert theirs[1:6] == [
        device["name"],
        "{compute_capability_major}.{compute_capability_minor}".format(**attributes),
        str(attributes["clock_rate"] // 1000),
        str(attributes["memory_clock_rate"] // 1000),
        state["driver_version"],
    ]
    assert state["temperature_c"] == pytest.approx(int(theirs[6]), abs=10)
    assert min(state["sm_clock_mhz"], state["power_mw"], state["memory_free_bytes"]) > 0


def test_pycuda_and_cuda_bindings_agree():
    pytest.importorskip("pycuda")
    from cudaprof.hardware import probe

    code = (
        f"import runpy, json; p = runpy.run_path({probe.__file__!r}); print(json.dumps(list(p['through_bindings']())))"
    )
    name, memory, theirs = json.loads(subprocess.check_output([sys.executable, "-c", code]))[0]
    found = cudaprof_json("devices")
    ours = found["devices"][0]["attributes"]
    common = {key.lower(): value for key, value in theirs.items() if key.lower() in ours}
    print(len(common), "in common; only pycuda:", sorted(ours.keys() - common.keys()))
    assert (found["source"], found["devices"][0]["name"], ours["total_memory"]) == ("pycuda", name, memory)
    assert (len(common) > 50, {key: ours[key] for key in common}) == (True, common)


@pytest.mark.parametrize("collector", ["cupti", "nsys"])
def test_a_session_stores_the_attributes_and_the_state(program, collector):
    if (done := run("record", "--collector", collector, "--", program("mixed"))).returncode and collector == "nsys":
        pytest.skip(done.stderr)
    (stored, *_), (live, *_) = (cudaprof_json("devices", *source)["devices"] for source in (["cudaprof.cpj"], []))
    assert (stored["attributes"], stored["state"].keys()) == (live["attributes"], live["state"].keys())


def test_the_dialog_shows_the_live_state(qtbot, open_window):
    window = open_window()
    act(qtbot, window, "devices")
    dialog = window.findChild(DevicesDialog)
    qtbot.wait(2500)
    assert ("Now" in [section.title for section in dialog.sections], "live" in dialog.status.text()) == (True, True)
    if folder := os.environ.get("SCREENSHOTS"):
        dialog.grab().save(f"{folder}/devices.png")
