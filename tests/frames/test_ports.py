"""No other host can reach RenderDoc. Both hosts are network namespaces, joined by a virtual cable."""

import shlex
import sys
from pathlib import Path

import pytest
from namespaces import isolated, needs_namespaces
from scenes import needs_renderdoc
from support import needs

pytestmark = [needs_renderdoc, needs_namespaces, needs("ip", "nsenter")]

OWN_PORT = 5000
# It prints every port at which it ever got through.
KNOCKING = f"""
import os, socket, time
reached = set()
open("knocking", "w").close()
while not os.path.exists("done"):
    for port in {{{OWN_PORT}, *range(38920, 38928)}} - reached:
        with socket.socket() as knock:
            if knock.connect_ex(("10.7.0.1", port)) == 0:
                reached.add(port)
    time.sleep(0.002)
print("reached", *sorted(reached))
"""
# It serves on all interfaces until the other host has come, and then becomes its arguments.
SERVING = f"""
import os, socket, sys
socket.create_server(("", {OWN_PORT})).accept()
os.execv(sys.argv[1], sys.argv[1:])
"""


def capture_while_another_host_knocks(*command):
    Path("knocking.py").write_text(KNOCKING)
    script = f"""
        ip link set lo up
        unshare --net sh -c 'touch made; exec sleep 600' & other=$!
        await '[ -e made ]'
        ip link add near type veth peer name far netns $other || {{ echo no cable; exit; }}
        ip address add 10.7.0.1/24 dev near; ip link set near up
        nsenter --net -t $other sh -c 'ip address add 10.7.0.2/24 dev far; ip link set far up'
        nsenter --net -t $other {sys.executable} knocking.py & knocker=$!
        await '[ -e knocking ]'
        cudaprof frame capture {shlex.join(command)} >&2; echo "ended with $?"
        touch done; wait $knocker
    """
    said = isolated(script, "--net")
    if said == ["no cable"]:
        pytest.skip("needs veth")
    return said


def test_the_program_s_own_port_is_reached_and_renderdoc_s_is_not(scene):
    said = capture_while_another_host_knocks("--", sys.executable, "-c", SERVING, *scene)
    assert said == ["ended with 0", f"reached {OWN_PORT}"]


@pytest.mark.parametrize("script", ['LD_PRELOAD=libm.so.6 "$@"; exit', 'exec env -u LD_PRELOAD "$@"'])
def test_a_script_that_replaces_ld_preload_is_captured_as_safely(scene, script):
    assert capture_while_another_host_knocks("--", "sh", "-c", script, "sh", *scene) == ["ended with 0", "reached"]


def test_a_program_that_is_spawned_is_captured_as_safely(scene):
    spawning = "import os, sys; os.system(' '.join(sys.argv[1:]))"
    said = capture_while_another_host_knocks("--", sys.executable, "-c", spawning, *scene)
    assert said == ["ended with 0", "reached"]


def test_a_program_that_keeps_only_the_vulkan_layer_cannot_listen(scene):
    # Neither library sees posix_spawn.
    spawning = "import os, sys; os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ | {'LD_PRELOAD': ''}); os.wait()"
    said = capture_while_another_host_knocks("--time-limit", "3", "--", sys.executable, "-c", spawning, *scene)
    assert said == ["ended with 2", "reached"]
