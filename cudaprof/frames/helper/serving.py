"""The main loop of the helper, the separate process that runs RenderDoc and answers cudaprof's questions.

A question is a line of JSON with its name and its arguments. An answer is a line of JSON too.
Raw data may follow that line, and the answer's `bytes` field gives their length.
"""

import json
import os
import sys
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO

import renderdoc as rd

from . import pictures, state, survey, vertices
from .capture import Capture, Refused
from .protocol import Answer
from .shaders import ShaderDebugger
from .versions import SUPPORTED
from .watching import Watcher, hook

Questions = dict[str, Callable[..., Answer]]


def serve() -> None:
    """Answers on standard output until standard input ends, and then ends the process."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What drivers print must not get among the answers.
    environment = rd.GlobalEnvironment()
    environment.enumerateGPUs = False
    rd.InitialiseReplay(environment, [])
    questions = _first_questions()
    try:
        for line in sys.stdin.buffer:
            question, arguments = json.loads(line)
            _send(_answer(questions, question, arguments), answers)
    finally:
        os._exit(0)  # RenderDoc's destructors may crash or hang.


def _first_questions() -> Questions:
    """Returns the questions that need no capture. One of them, `open`, adds the questions about its capture."""

    def open_capture(path: str, title: str) -> Answer:
        capture = Capture(path, title)
        questions.update(_questions_about(capture))
        return capture.about()

    questions: Questions = {
        "version": lambda: {"version": rd.GetVersionString()},
        "hook": hook,
        "watch": Watcher().watch,
        "open": open_capture,
    }
    return questions


def _questions_about(capture: Capture) -> Questions:
    debugger = ShaderDebugger(capture)
    return {
        "events": partial(survey.events, capture),
        "counters": partial(survey.counters, capture),
        "state": partial(state.state, capture),
        "picture": partial(pictures.picture, capture),
        "coverage": partial(pictures.coverage, capture),
        "pixel": partial(pictures.pixel, capture),
        "layout": partial(vertices.layout, capture),
        "buffer": partial(vertices.read_buffer, capture),
        "pixel run": debugger.run_pixel,
        "vertex run": debugger.run_vertex,
        "values": debugger.values,
    }


def _answer(questions: Questions, question: str, arguments: list[Any]) -> Answer:
    try:
        return questions[question](*arguments)
    except Refused as error:
        return {"refused": str(error)}
    except Exception as error:
        traceback.print_exc()
        return {"refused": f"RenderDoc {rd.GetVersionString()} gave no {question}: {error!r}. {SUPPORTED}"}


def _send(answer: Answer, answers: BinaryIO) -> None:
    data = answer.pop("bytes", b"")
    answers.write(json.dumps({**answer, "bytes": len(data)}).encode() + b"\n")
    answers.write(data)
    answers.flush()
