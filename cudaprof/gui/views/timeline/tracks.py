"""Turns what a track, such as that of the API calls, declares into colours, drawings and entries of the legend.

Each event has a *key*, a small number that it shares with events like it. A track's `EventNames` maps each key to a
*text*, which is the event's name, and each text to a *shade*, which is the number of a colour in the track's palette.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

import numpy as np

from cudaprof.analysis.timeline.lanes import EventKind, Lane, Section
from cudaprof.analysis.timeline.threads import ORDINARY_CALL, WAITING_CALL
from cudaprof.analysis.timeline.timeline import Timeline
from cudaprof.analysis.timeline.track import EventNames, Form, Palette, Track
from cudaprof.analysis.timeline.values import ValueTrack
from cudaprof.gui.look import colours
from cudaprof.gui.look.colours import Argb
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.views.timeline.drawings import BarDrawing, Drawing, LoadDrawing, NoteDrawing, ValueDrawing
from cudaprof.gui.views.timeline.shelves import GpuRole, Shelf
from cudaprof.results.units import one_line

_LABEL_CHARACTERS = 60
_LABELS_KEPT = 1000
_VALUES_COLOUR = 0x3F90DA
_FORWARD_COLOURS = (0x93C79B, 0xBFDDC0, 0xD0E5CE)
_BACKWARD_COLOURS = (colours.BACKWARD, 0xF3D0A5, 0xF5DDC0)
_PALE_PALETTES = (Palette.PALE, Palette.PASSES)
# The rows of GPU work are this much higher than the others, since they matter most.
_WORK_SCALE = 1.3
_TOO_MUCH_WORK = "Zoom in to see these."
# Each palette's colours, by shade. `Palette.KERNELS` is absent, since kernels take their colours from the session.
_PALETTES = {
    Palette.CALLS: {ORDINARY_CALL: colours.CALL, WAITING_CALL: colours.WAITING_CALL},
    Palette.PALE: dict(enumerate(colours.RANGE_COLOURS)),
    Palette.PASSES: dict(enumerate(_FORWARD_COLOURS + _BACKWARD_COLOURS)),
    Palette.LOAD: {0: colours.BUSY},
    Palette.LOST: {0: colours.LOST},
    Palette.VALUES: {0: _VALUES_COLOUR},
}
# The legend explains these colours, if the timeline uses them.
_MEANINGS = {colours.LOST: "Lost", colours.CALL: "API call", colours.WAITING_CALL: "Waiting call"}
_GPU_ROLES = {EventKind.BUSY: GpuRole.LOAD, EventKind.WORK: GpuRole.STREAM}


def draw_track(track: Track, subject: Subject) -> Iterator[Drawing]:
    """Yields a drawing for each of the track's lanes."""
    if not track.lanes:
        return
    colour_of_key = colours_of_keys(track.names, track.palette, subject)
    label = labels_of_keys(track.names, subject)
    for lane in track.lanes:
        if not lane.rows:
            yield NoteDrawing(lane, _TOO_MUCH_WORK)
        elif isinstance(track, ValueTrack):
            # Lanes of values and of load are drawn in one colour.
            colour = int(colour_of_key[0])
            yield ValueDrawing(lane, colour, track.samples[lane], track.shown, track.full_scale, track.is_compact)
        elif track.form is Form.LOAD:
            yield LoadDrawing(lane, int(colour_of_key[0]))
        elif track.palette is Palette.KERNELS:
            yield BarDrawing(lane, colour_of_key, label, scale=_WORK_SCALE)
        else:
            yield BarDrawing(lane, colour_of_key, label, is_pale=track.palette in _PALE_PALETTES)


def shelves_of(timeline: Timeline, drawings: Mapping[Lane, Drawing]) -> list[Shelf]:
    """Returns a shelf for each of the timeline's groups."""
    shelves = []
    for group in timeline.groups:
        key = group.key.section.name.lower()
        if group.key.number is not None:
            key += f" {group.key.number}"
        roles = {}
        if group.key.section in (Section.DEVICE, Section.GRAPHICS):
            roles = {lane: _GPU_ROLES.get(timeline.track_of[lane].kind, GpuRole.OTHER) for lane in group.lanes}
        shelves.append(Shelf(key, group.title, [drawings[lane] for lane in group.lanes], roles))
    return shelves


def colours_of_keys(names: EventNames, palette: Palette, subject: Subject) -> Argb:
    if palette is Palette.KERNELS:
        return subject.colours.table(names.texts.to_pylist())[names.text_of_key]
    return _colours_of_texts(names, palette)[names.text_of_key]


def _colours_of_texts(names: EventNames, palette: Palette) -> Argb:
    colour_of_shade = _PALETTES[palette]
    listed = np.array([colour_of_shade[shade] for shade in range(len(colour_of_shade))], np.uint32)
    return listed[names.shades % len(listed)]  # With more shades than colours, the colours repeat.


def labels_of_keys(names: EventNames, subject: Subject) -> Callable[[int], str]:
    """Returns a function that gives the text on the bar of an event, from the event's key."""
    short_names = subject.short_names.within(_LABEL_CHARACTERS)

    @lru_cache(_LABELS_KEPT)
    def label(key: int) -> str:
        name = names.text(key)
        return one_line(short_names.get(name, name))

    return label


def legend_of(timeline: Timeline) -> list[tuple[str, int]]:
    """Returns a meaning and a colour for each of the `_MEANINGS` that the timeline uses."""
    in_use: set[int] = set()
    for track in timeline.tracks:
        if track.lanes and track.palette is not Palette.KERNELS:
            in_use.update(np.unique(_colours_of_texts(track.names, track.palette)).tolist())
    return [(meaning, colour) for colour, meaning in _MEANINGS.items() if colour in in_use]
