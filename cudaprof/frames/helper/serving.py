"""Answers questions, each a line of JSON. An answer is a line too, and then the `bytes` that it announces."""

import json
import os
import sys
import traceback
from typing import Any

import renderdoc as rd

from . import pictures, state, survey, vertices
from .capture import Capture, Refused
from .shaders import ShaderRun
from .versions import SUPPORTED
from .watching import Watcher


def serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Drivers print.
    capture, watcher = Capture(), Watcher()
    run = ShaderRun(capture)
    of_capture = (survey.events, survey.counters, state.state, pictures.picture, pictures.coverage, pictures.pixel)
    questions: dict[str, Any] = {
        **{each.__name__: each.__get__(capture) for each in (*of_capture, vertices.layout, vertices.buffer)},
        **{each.__name__: each for each in (capture.open, watcher.variables, watcher.watch, run.debug, run.values)},
        "version": lambda: {"version": rd.GetVersionString()},
    }
    environment = rd.GlobalEnvironment()
    environment.enumerateGPUs = False
    rd.InitialiseReplay(environment, [])
    try:
        for line in sys.stdin.buffer:
            question, arguments = json.loads(line)
            try:
                answer = questions[question](*arguments)
            except Refused as error:
                answer = {"refused": str(error)}
            except Exception as error:
                traceback.print_exc()
                version = rd.GetVersionString()
                answer = {"refused": f"RenderDoc {version} gave no {question}: {error!r}. {SUPPORTED}"}
            data = answer.pop("bytes", b"")
            answers.write(json.dumps({**answer, "bytes": len(data)}).encode() + b"\n")
            answers.write(data)
            answers.flush()
    finally:
        os._exit(0)  # RenderDoc's destructors may crash or hang.
