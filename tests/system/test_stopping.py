"""Stopping reaches every process of the program, and never a stranger."""

import shlex
import sys
from pathlib import Path

import pytest
from namespaces import isolated, needs_namespaces
from support import CUDAPROF, ROOT, calls_by_name, needs, problem_codes

import cudaprof
from cudaprof.collector import cupti

pytestmark = needs_namespaces

WORK = "init launch:k:7 sync await:never"
RECORD = f"{shlex.join(CUDAPROF)} record -q"
AGENT = cupti.LIBRARIES / "cudaprof-agent"
# It stands in for a container engine: it is no relative of its client, and passes on only the variables that record.
ENGINE = """
    mkfifo request
    sh -c 'exec env $(cat request) unshare --pid --fork "$@"' engine {program} &
    engine=$!
    echo "env | grep -E '^(CUDA_|LD_|CUDAPROF_(SPOOL|CUPTI))' >request; exec sleep 600" >client
"""


@pytest.fixture(params=["with pidfd", "without pidfd"])
def kernel(request, build_once):
    """The words that run a command as on such a kernel."""
    if request.param == "with pidfd":
        return ""
    return build_once("without-pidfd", "cc", ROOT / "tests/doubles/without_pidfd.c")


def start_agent(*command, limit_s=0):
    """Returns the line of a script that starts a run, as cudaprof does through ssh."""
    Path("run").mkdir()
    variables = [f"=CUDA_INJECTION64_PATH={cupti.COLLECTOR}", f"=CUDAPROF_SPOOL={Path('run').absolute()}"]
    words = ["cp", f"l{limit_s * 10**9}", *variables, *(f"a{word}" for word in command), ".", ""]
    Path("job").write_text("\0".join(words))
    return f"{AGENT} start run <job"


def install_local_ssh():
    """Its command runs here, so inside the namespace. As on a host, that outlives the ssh which asked for it."""
    Path("ssh").write_text('#!/bin/sh\n[ "$1" != -G ] || exit\nfor last; do :; done\nsh -c "$last"; exit')
    Path("ssh").chmod(0o755)


def test_the_time_limit_stops_a_program_whose_pid_is_1_and_nothing_else(scripted, kernel):
    said = isolated(f"""
        sleep 600 & bystander=$!
        {kernel} {RECORD} --time-limit 1 -- unshare --pid --fork {scripted} handle:15 {WORK} >/dev/null
        report bystander $bystander
        grep -lx scripted /proc/*/comm
    """)
    assert said == ["bystander lives"]
    profile = cudaprof.open("cudaprof.cpj")
    assert calls_by_name(profile) == {"k": 7}
    assert "time_limit" in problem_codes(profile)


def test_a_container_that_an_engine_started_is_stopped_and_the_engine_is_not(scripted, kernel):
    container = f"""sh -c '{scripted} {WORK}; echo "container got $?"; exec sleep 600' >container.log"""
    said = isolated(f"""
        {ENGINE.format(program=container)}
        {kernel} {RECORD} --time-limit 2 -- sh client
        await '[ -s container.log ]'
        cat container.log
        report engine $engine
    """)
    assert said == ["container got 143", "engine lives"]
    assert calls_by_name(cudaprof.open("cudaprof.cpj")) == {"k": 7}


def test_those_who_only_look_at_the_spool_are_left_alone(scripted):
    said = isolated(f"""
        {RECORD} --time-limit 2 -- {scripted} {WORK} & recorder=$!
        await 'spool=$(find "$PWD" -name "*.spool" | grep .)'
        sleep 600 <"$spool" & reader=$!
        sleep 600 >>"$spool" & file_server=$!
        (cd "${{spool%/*}}" && exec sleep 600) & visitor=$!
        wait $recorder
        report reader $reader; report "file server" $file_server; report visitor $visitor
    """)
    assert said == ["reader lives", "file server lives", "visitor lives"]


def test_a_recorder_that_sees_the_proc_of_an_outer_namespace_stops_its_program(scripted):
    script = f"""
        sleep 600 & bystander=$!
        {RECORD} --time-limit 1 -- sh -c '{scripted} {WORK}; echo went on'
        kill -USR1 $bystander; wait $bystander; echo "bystander got $?"
    """
    said = isolated(f"unshare --pid --fork sh -c {shlex.quote(script)}")
    assert said == ["bystander got 138"]
    assert problem_codes(cudaprof.open("cudaprof.cpj")) == {"time_limit"}


def test_stop_spares_whoever_has_the_pid_of_a_program_that_ended_under_nsys():
    Path("nsys").write_text(
        '#!/bin/sh\nshift; while [ "${1#--}" != "$1" ]; do shift; done\n"$@"\nuntil [ -e go ]; do sleep 0.02; done'
    )
    Path("nsys").chmod(0o755)
    said = isolated(f"""
        CUDAPROF_NSYS=$PWD/nsys {RECORD} --collector nsys -- sh -c 'echo $$ >pid' & recorder=$!
        await '[ -s pid ] && [ ! -e /proc/$(cat pid) ]'
        stranger $(cat pid)
        kill $recorder; sleep 0.5; touch go; wait $recorder
        report stranger $stranger
    """)
    assert said == ["stranger lives"]


@needs("gdb")
def test_ending_the_debugger_spares_whoever_has_the_pid_of_its_ended_program():
    Path("debugging.py").write_text("""
import os, sys
from cudaprof.collector.command import plain_command
from cudaprof.collector.settings import Settings
from cudaprof.debugger.mi import Gdb
from cudaprof.debugger.sites import start_gdb
command = plain_command(Settings("sh", ("-c", "echo $$ >pid")))
gdb = Gdb(start_gdb(command, print), command.paths)
gdb.ask("-exec-run")
gdb.wait_for_stop()
open("go").read()
gdb.close()
""")
    said = isolated(f"""
        mkfifo go
        CUDAPROF_CUDA_GDB=gdb {sys.executable} debugging.py & debugging=$!
        await '[ -s pid ] && [ ! -e /proc/$(cat pid) ]'
        stranger $(cat pid)
        echo >go; wait $debugging; echo "ended with $?"
        report stranger $stranger
    """)
    assert said == ["ended with 0", "stranger lives"]


@needs("tar", "xz")
@pytest.mark.parametrize("is_remote", [False, True])
def test_a_check_leaves_nothing_of_its_program(is_remote):
    sanitizer = Path("sanitizer").absolute()
    sanitizer.write_text(
        f"#!/bin/sh\nsetsid sleep 600 >/dev/null 2>&1 &\necho $! >{Path('pid').absolute()}\n"
        f'exec {ROOT}/tests/doubles/compute-sanitizer "$@"'
    )
    sanitizer.chmod(0o755)
    host = ""
    if is_remote:
        install_local_ssh()
        host = "--host here"
    said = isolated(f"""
        export CUDAPROF_COMPUTE_SANITIZER={sanitizer} PATH=$PWD:$PATH
        cudaprof check {host} -- /bin/true beyond >/dev/null; echo "ended with $?"
        report daemon $(cat pid)
    """)
    assert said == ["ended with 1", "daemon is gone"]


def test_a_killed_check_leaves_no_process_and_no_file_on_its_host():
    install_local_ssh()
    Path("sanitizer").write_text(f"#!/bin/sh\nsetsid sleep 600 &\necho $! >{Path('pid').absolute()}\nwait")
    Path("sanitizer").chmod(0o755)
    said = isolated(f"""
        mkdir scratch
        export CUDAPROF_COMPUTE_SANITIZER=$PWD/sanitizer PATH=$PWD:$PATH TMPDIR=$PWD/scratch
        sleep 600 & bystander=$!
        {shlex.join(CUDAPROF)} check --host here -- /bin/true & checking=$!
        await '[ -s pid ]'
        kill -9 $checking
        await '! ls scratch | grep -q ^tmp'
        report daemon $(cat pid); report bystander $bystander
    """)
    assert said == ["daemon is gone", "bystander lives"]


def test_the_agent_spares_whoever_has_the_pid_of_its_ended_program(scripted, kernel):
    script = f"setsid {scripted} {WORK} & echo $! >background; sleep 0.5; echo $$ >pid"
    said = isolated(f"""
        {kernel} {start_agent("sh", "-c", script)}
        await '[ -s pid ] && [ ! -e /proc/$(cat pid) ]'
        stranger $(cat pid)
        printf '\\017s' >>run/signals
        await 'grep -q user run/journal'
        report stranger $stranger; report background $(cat background)
    """)
    assert said == ["stranger lives", "background is gone"]


def test_the_agent_stops_a_container_that_an_engine_started(scripted, kernel):
    container = f"""sh -c '{scripted} {WORK}; echo "container got $?"; exec sleep 600' >container.log"""
    said = isolated(f"""
        {ENGINE.format(program=container)}
        {kernel} {start_agent("sh", "client", limit_s=1)}
        await 'grep -q limit run/journal'
        sleep 0.3; cat container.log
        report engine $engine
    """)
    assert said == ["container got 143", "engine lives"]


def test_an_agent_that_sees_the_proc_of_an_outer_namespace_stops_its_program():
    script = f"""
        {start_agent("sh", "-c", "sleep 600; echo went on", limit_s=1)}
        for _ in $(seq 100); do grep -q limit run/journal || sleep 0.1; done
    """
    isolated(f"unshare --pid --fork sh -c {shlex.quote(script)}")
    status, _, stopped_by, left_running, _ = Path("run/journal").read_text().splitlines()[1].split()
    assert (status, stopped_by, left_running) == ("-15", "limit", "0")


def test_a_lost_connection_ends_a_tool_on_the_host_with_all_that_it_started():
    said = isolated(f"""
        sleep 600 & bystander=$!
        await '[ -s pid ]' | {AGENT} tend sh -c '(env -i setsid sleep 600 & echo $! >pid); sleep 600'
        report daemon $(cat pid); report bystander $bystander
    """)
    assert said == ["daemon is gone", "bystander lives"]
