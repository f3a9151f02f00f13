"""Changes copies of a project, and dies by SIGKILL before the first call that writes, then the second, and so on.

usage: killed_save.py FOLDER ACTION. Leaves try-0, try-1..., and prints how many of them were killed.
"""

import itertools
import os
import shutil
import signal
import sys

from cudaprof.project.copying import copy_project, copy_session
from cudaprof.project.deleting import delete_session
from cudaprof.project.editing import edit_session
from cudaprof.project.file import ProjectFile
from cudaprof.system.progress import Progress

WRITING = {"write", "sendfile", "fsync", "replace", "rename", "unlink", "rmdir", "chmod", "flock"}


def change(file, action, point):
    session, calls = file.read().session("a"), itertools.count()

    def watch(frame, event, function):
        if event == "c_call" and function.__name__ in WRITING and next(calls) == point:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(watch)
    {
        "rename": lambda: edit_session(file, session.id, name="c"),
        "delete": lambda: delete_session(file, session.id),
        "copy": lambda: copy_project(file, ProjectFile(file.path.with_name("copy.cpj")), Progress()),
        "add": lambda: copy_session(file, session, file, Progress()),
    }[action]()


for point in itertools.count():
    shutil.copytree(sys.argv[1], f"try-{point}")
    if not os.fork():
        change(ProjectFile.named(f"try-{point}/p.cpj"), sys.argv[2], point)
        os._exit(0)
    if (status := os.waitstatus_to_exitcode(os.wait()[1])) != -signal.SIGKILL:
        print(point)
        sys.exit(status)
