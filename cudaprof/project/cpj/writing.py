"""Writes a project in the present format."""

from lxml import etree
from lxml.etree import _Element as Element

from cudaprof.debugger.plan import Breakpoint, Plan
from cudaprof.project.cpj.elements import add, add_text
from cudaprof.project.cpj.outcomes import add_outcome
from cudaprof.project.cpj.schema import VERSION
from cudaprof.project.cpj.settings import add_settings
from cudaprof.project.model import Project, Session


def serialize(project: Project) -> bytes:
    """Returns the contents of a project's .cpj."""
    root = etree.Element("cpj", version=VERSION)
    if project.settings:
        add_settings(root, project.settings)
    if project.debugging != Plan():
        _add_plan(root, project.debugging)
    for session in project.sessions:
        _add_session(root, session)
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8", pretty_print=True)


def _add_plan(parent: Element, plan: Plan) -> None:
    element = add(parent, "debugging", at_every_launch=plan.at_every_launch)
    for breakpoint in plan.breakpoints:
        _add_breakpoint(element, breakpoint)
    for watch in plan.watches:
        add_text(element, "watch", watch)


def _add_breakpoint(parent: Element, breakpoint: Breakpoint) -> None:
    element = add(parent, "breakpoint", disabled=not breakpoint.enabled)
    if breakpoint.function:
        add_text(element, "function", breakpoint.function)
    else:
        add_text(element, "file", breakpoint.file)
        add_text(element, "line", str(breakpoint.line))
    add_text(element, "condition", breakpoint.condition or None)


def _add_session(parent: Element, session: Session) -> None:
    element = add(
        parent,
        "session",
        id=session.id,
        created=session.created.isoformat(timespec="seconds"),
        job=session.job,
        ranks=session.ranks if session.job else None,
        host_folder=session.host_folder,
        snapshot=session.snapshot,
    )
    add_text(element, "name", session.name)
    add_text(element, "note", session.note or None)
    if session.settings:
        add_settings(element, session.settings)
    add_text(element, "imported-from", session.imported_from)
    for outcome in session.all_outcomes:
        add_outcome(element, outcome)
