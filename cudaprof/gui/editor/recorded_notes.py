"""What the editor shows of a file's recorded kernels: notes above kernels and hot lines, and the margin's heat."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from cudaprof.analysis.stalls.reasons import LONG_SCOREBOARD
from cudaprof.analysis.stalls.results import NO_LINES, InstructionStalls, KernelStalls, LineStalls, SourceLine
from cudaprof.compiler.lens import Lens, Level, Line, recorded_lens
from cudaprof.gui.editor.heat import Heat, share_text
from cudaprof.gui.editor.notes import Note
from cudaprof.gui.editor.recorded_kernels import RecordedKernels
from cudaprof.gui.editor.stall_words import SEPARATOR, change_facts, heat_of, time_of, waste_facts
from cudaprof.results.shortening import shorten
from cudaprof.results.units import counted, duration, one_line
from cudaprof.sessions.recorded_source import RecordedSource, Variant

MOST_NAME_CHARACTERS = 70
# A line has a note if it has, or had before, at least this share of the samples.
_HOT_PERCENT = 10
# Needless accesses are worth a note from a smaller share on.
_WASTEFUL_PERCENT = 2
_NEVER_NS = 0
_EDITED = "edited"
_NOT_PLACED = "The file has changed since, so some samples stand only beside the SASS."


@dataclass(frozen=True)
class Links:
    """What a click on a note can do."""

    go_to: Callable[[int], object]
    go_to_other_file: Callable[[KernelStalls, SourceLine], object]
    show_changes: Callable[[Variant], object]


class RecordedNotes:
    """Words the recorded kernels for the text as it now is.

    `changed_ns` is when the source last changed, or None if it has unsaved edits.
    """

    def __init__(self, kernels: RecordedKernels, source: RecordedSource, changed_ns: int | None, links: Links) -> None:
        self._kernels = kernels
        self._source = source
        self._links = links
        self._changed_ns = changed_ns
        if None in source.lines and not source.measured.why_outdated(changed_ns) and kernels.sampled:
            self._changed_ns = None  # Its text differs, whatever its date says.
        elif changed_ns and changed_ns == source.written_ns:
            self._changed_ns = _NEVER_NS
        self.why_stale = source.measured.why_outdated(self._changed_ns)

    def lens_of(self, variant: Variant) -> Lens:
        lens = recorded_lens(variant.kernel, variant.figures, self._source.measured, self._changed_ns)
        if self.why_stale:
            return replace(lens, static=Line(Level.UNKNOWN, f"before the last change: {lens.static.text}"), advice=())
        return lens

    def heats(self) -> dict[int, Heat]:
        heats = {}
        for number, (variant, _, line) in self._sampled_lines().items():
            name = f"These are the samples of {self._title(variant)}."
            heat = heat_of(line.cost, name, self.why_stale and f"They are {self.why_stale}.")
            if heat and self._kernels.is_edited(variant, line.place):
                heats[number] = replace(heat, reason=_EDITED, is_stale=True)
            elif heat:
                heats[number] = replace(heat, is_stale=bool(self.why_stale))
        return heats

    def above_lines(self) -> dict[int, list[Note]]:
        notes = {}
        for number, (variant, stalls, line) in self._sampled_lines().items():
            notes[number] = [*self._cost_notes(variant, stalls, line, number), *self._wait_notes(variant, stalls, line)]
        return notes

    def heading(self, variant: Variant) -> list[Note]:
        """Returns a row that names the variant and leads to the next, if its kernel has others."""
        family = self._kernels.family_of(variant)
        if len(family) == 1:
            return []
        index = family.index(variant)
        following = family[(index + 1) % len(family)]
        text = f"Variant {index + 1} of {len(family):,}: {self._title(variant)}"
        link = f"Show the next: {self._title(following)}"
        if mean_ns := following.figures.get("mean_ns"):
            link += f"{SEPARATOR}{duration(mean_ns)} × {following.figures['calls']:,}"
        return [Note(text, is_heading=True), Note(link, follow=partial(self._kernels.choose, following))]

    def above_kernel(self, variant: Variant) -> Iterator[Note]:
        """Gives the rows that follow a kernel's two lines."""
        stalls = variant.stalls
        if not stalls:
            return
        yield self._samples_note(variant, stalls)
        if not stalls.has_lines:
            yield Note(f"It has no line information, so its samples stand beside the SASS. {NO_LINES}")
        elif self._has_lost_lines(variant, stalls):
            yield Note(_NOT_PLACED)
        if variant.change:
            facts = SEPARATOR.join(change_facts(variant.change.base, stalls))
            text = one_line(f'since "{self._source.earlier_session}": {facts}')
            yield Note(text, title="Change", follow=partial(self._links.show_changes, variant))

    def _samples_note(self, variant: Variant, stalls: KernelStalls) -> Note:
        text = f"{counted(stalls.kernel.samples, 'sample')}{SEPARATOR}mostly {stalls.cost.reason_words}"
        if self.why_stale:
            text = f"{self.why_stale}: {text}"
        hottest = stalls.lines[0]
        share = share_text(hottest.cost.share_percent)
        if number := self._kernels.current_line(variant, hottest.place):
            text += f"{SEPARATOR}{share} on line {number}"
            return Note(text, title="Stalls", follow=partial(self._links.go_to, number))
        if hottest.place and hottest.place.file != variant.file:
            text += one_line(f"{SEPARATOR}{share} on {hottest.place}")
            return Note(text, title="Stalls", follow=partial(self._links.go_to_other_file, stalls, hottest.place))
        return Note(text, title="Stalls")

    def _has_lost_lines(self, variant: Variant, stalls: KernelStalls) -> bool:
        own_lines = [line for line in stalls.lines if variant.line_of(line.place) and line.cost.share_percent]
        return any(not self._kernels.current_line(variant, line.place) for line in own_lines)

    def _title(self, variant: Variant) -> str:
        """Returns what tells a variant from the others of its family, or else its name."""
        names = shorten([other.name for other in self._kernels.family_of(variant)], MOST_NAME_CHARACTERS)
        words = [variant.words]
        if len(names) > 1 or not variant.words:
            words.insert(0, names[variant.name])
        return one_line(", ".join(filter(None, words)))

    def _sampled_lines(self) -> dict[int, tuple[Variant, KernelStalls, LineStalls]]:
        """Returns the lines with code, by their current numbers. One that kernels share goes to the chosen kernel."""
        lines = {}
        for variant in reversed(self._kernels.sampled):
            assert variant.stalls
            for line in variant.stalls.lines:
                if number := self._kernels.current_line(variant, line.place):
                    lines[number] = (variant, variant.stalls, line)
        return lines

    def _cost_notes(self, variant: Variant, stalls: KernelStalls, line: LineStalls, number: int) -> Iterator[Note]:
        cost = line.cost
        waste = waste_facts(cost.counts)
        before = variant.earlier_line(line)
        is_hot = cost.share_percent >= (_WASTEFUL_PERCENT if waste else _HOT_PERCENT)
        was_hot = before and before.cost.share_percent >= _HOT_PERCENT
        if not is_hot and not was_hot and not stalls.is_wasteful(cost):
            return
        facts = [f"Line {number} {cost.reason_words or 'has no samples'}", *waste]
        if variant.change and before:
            facts.append(f"{time_of(before.cost, variant.change.base)} → {time_of(cost, stalls)}")
        text = SEPARATOR.join(facts)
        title = share_text(cost.share_percent)
        if self._kernels.is_edited(variant, line.place):
            yield Note(f"before this line was edited: {text}", Level.UNKNOWN, title)
        elif self.why_stale:
            yield Note(text, Level.UNKNOWN, title)  # The notes above the kernel say why it is grey.
        else:
            remedies = [advice.diagnosis.remedy for advice in variant.advice if advice.line is line]
            yield Note(text, Level.WARNING if waste or remedies else None, title)
            yield from map(Note, remedies)

    def _wait_notes(self, variant: Variant, stalls: KernelStalls, line: LineStalls) -> Iterator[Note]:
        """Gives a link to the other line for which this one waits most, if it waits much."""
        waits = _waits_by_cause(stalls, line)
        if not waits or sum(waits.values()) < _HOT_PERCENT:
            return
        cause = max(waits, key=waits.__getitem__)
        waits_for_memory = max(line.cost.waiting, key=line.cost.waiting.__getitem__) == LONG_SCOREBOARD
        loads = [other.place for other in stalls.lines if other.cost.reason == LONG_SCOREBOARD]
        what = "the load on " if waits_for_memory and cause in loads else ""
        text = f"Warps wait here in {share_text(waits[cause])} of the samples, for {what}"
        if number := self._kernels.current_line(variant, cause):
            yield Note(f"{text}line {number}", follow=partial(self._links.go_to, number))
        elif cause.file != variant.file:
            yield Note(one_line(f"{text}{cause}"), follow=partial(self._links.go_to_other_file, stalls, cause))
        else:
            yield Note(one_line(f"{text}{cause}, as it was recorded"))


def _waits_by_cause(stalls: KernelStalls, line: LineStalls) -> dict[SourceLine, float]:
    """Returns the share of the samples in which a line waits for each other line."""
    waiting = [instruction for instruction in line.instructions if instruction.causes]
    if line.cost.waiting_percent < _HOT_PERCENT or not waiting:
        return {}
    by_address = {(instruction.symbol, instruction.address): instruction for instruction in stalls.instructions}
    waits: dict[SourceLine, float] = defaultdict(float)
    for instruction in waiting:
        cause = main_cause([by_address[instruction.symbol, address] for address in instruction.causes])
        if cause.place and cause.place != line.place:
            waits[cause.place] += instruction.cost.dependent_percent
    return waits


def main_cause(causes: list[InstructionStalls]) -> InstructionStalls:
    return max(causes, key=lambda cause: cause.cost.share_percent)
