"""A program's GPU work in the order in which it was launched, which is the order in which its loops show.

A *call* is a kernel, copy or memset, and its *place* is its index in that order. Its *label* is a number for its name,
and its *shape* a number for all but its times.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cudaprof.analysis.code.stacks import stacks_of
from cudaprof.analysis.events.families import MATRIX_FAMILIES, is_in, is_tuned
from cudaprof.analysis.events.waiting import WAITING_CALLS
from cudaprof.analysis.steps.focus import Focus
from cudaprof.analysis.steps.origins import Origins
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Indices, Integers, Mask, Times, distinct, gather, is_sorted, pieces, stable_order
from cudaprof.trace.database import quoted
from cudaprof.trace.trace import Trace

_CALLBACK_CALLS = r"^cu(da)?(LaunchHostFunc|StreamAddCallback)"
# Work that is done sooner than this may well be done before the next launch of a host that does not wait.
_LEAST_AWAITED_NS = 100_000
_BLOCK = 8


@dataclass(frozen=True)
class Region:
    """Places in a `Sequence`, from `start` until before `stop`."""

    start: int
    stop: int

    def __len__(self) -> int:
        return max(self.stop - self.start, 0)

    @property
    def places(self) -> slice:
        return slice(self.start, self.stop)

    def holding(self, places: Integers) -> Integers:
        """Keeps those of the rising `places` that lie in the region."""
        first, after = np.searchsorted(places, [self.start, self.stop])
        return places[first:after]


class Sequence:
    """The calls of one process on one device, the `focus`, in the order of launch.

    For each place, `calls` has the call's index in `focus.events`, and `launches` its launch time.
    """

    def __init__(self, trace: Trace, focus: Focus, progress: Progress) -> None:
        self.focus = focus
        self._trace = trace
        self._progress = progress
        self.calls: Indices = focus.members
        self.launches: Times = focus.launches if focus.is_all else gather(focus.launches, self.calls)
        if not is_sorted(self.launches):
            order = stable_order(self.launches)
            self.calls = gather(self.calls, order)
            self.launches = gather(self.launches, order)

    def __len__(self) -> int:
        return len(self.calls)

    @cached_property
    def shapes(self) -> Integers:
        return gather(self.focus.events.keys, self.calls)

    @cached_property
    def labels(self) -> Integers:
        """The label at each place.

        A library picks among its matrix kernels by the input's size, so those of one family share a label here.
        """
        focus = self.focus
        stands_for = np.arange(len(focus.names), dtype=focus.label_of_shape.dtype)
        chosen_by_size = focus.roles.matrix & is_tuned(focus.names)
        for family in MATRIX_FAMILIES:
            alike = np.flatnonzero(chosen_by_size & is_in(focus.families, [family]))
            stands_for[alike] = alike[:1]
        return gather(stands_for[focus.label_of_shape], self.shapes)

    @cached_property
    def origins(self) -> Origins | None:
        """Where in the program the calls were launched, or None if the run has no stacks."""
        stack_ids = self.focus.work.shapes["stack_id"]
        if stack_ids.null_count == len(stack_ids):
            return None
        return Origins(self.focus, stacks_of(self._trace, self._progress))

    def origins_at(self, places: Integers) -> Integers:
        """Returns a number for the stack at each of these places. Without stacks, all have the same."""
        if self.origins is None:
            return np.zeros(len(places), np.int8)
        return gather(self.origins.of_shape, gather(self.shapes, places))

    def places_of(self, role: Mask, region: Region) -> Integers:
        """Returns the places in the region whose label has the role, which is one of the masks in `Roles`."""
        if not role.any():
            return np.zeros(0, np.int64)
        return region.start + np.flatnonzero(gather(role, self.labels[region.places]))

    def places_of_shapes(self, shapes: Mask, region: Region) -> Integers:
        """Returns the places in the region whose shape is marked. Shapes tell apart what `labels` lumps together."""
        if not shapes.any():
            return np.zeros(0, np.int64)
        return region.start + np.flatnonzero(gather(shapes, self.shapes[region.places]))

    def places_like(self, place: int, region: Region) -> Integers:
        """Returns the places in the region that have this place's label, and come from the same lines of the user's."""
        named_alike = self.places_of(np.arange(len(self.focus.names)) == self.labels[place], region)
        origins = self.origins
        if origins is None:
            return named_alike
        lines = origins.lines(origins.of_shape[self.shapes[place]])
        of_places = self.origins_at(named_alike)
        wanted = [origin for origin in np.unique(of_places).tolist() if origins.lines(origin) == lines]
        return np.asarray(named_alike[np.isin(of_places, wanted)])

    @cached_property
    def waits(self) -> Integers:
        """The places after which the host waited for the GPU, or at which it copied a result from the GPU."""
        _, after_calls = self._host_calls(WAITING_CALLS)
        downloads = np.flatnonzero(gather(self.focus.shapes_where("direction", "DtoH"), self.shapes))
        return distinct(np.concatenate([after_calls, self._awaited_callbacks(), downloads]))

    @cached_property
    def callbacks(self) -> tuple[Times, Integers]:
        """When the host queued each callback, and the place before it. JAX queues one after each compiled function."""
        return self._host_calls(_CALLBACK_CALLS)

    def _host_calls(self, pattern: str) -> tuple[Times, Integers]:
        """Returns when the host called the functions that match, and the place of the last launch before each."""
        sql = f"""SELECT start_ns FROM api_calls WHERE process = {self.focus.process} AND start_ns IS NOT NULL
                  AND name_id IN (SELECT name_id FROM names WHERE regexp_matches(name, {quoted(pattern)}))"""
        called = np.sort(self._trace.query(sql, self._progress)["start_ns"].to_numpy())
        places = np.searchsorted(self.launches, called, "right") - 1
        return called[places >= 0], places[places >= 0]

    def _awaited_callbacks(self) -> Integers:
        """Returns the places after which the host waited to be called back, which no call of CUDA shows.

        JAX queues a callback after all its work, whether or not the program then waits. So the wait shows only by the
        times: the GPU had much left to do, and the host launched nothing more until that was done.
        """
        called, places = self.callbacks
        has_next = places + 1 < len(self)
        called, places = called[has_next], places[has_next]
        events = self.focus.events
        calls = self.calls[places]
        done = events.starts[calls] + events.durations[calls]
        return np.asarray(places[(done - called >= _LEAST_AWAITED_NS) & (self.launches[places + 1] >= done)])

    @cached_property
    def _kernel_ns_before_blocks(self) -> Times:
        """The total time of the kernels before every `_BLOCK`th place. One for each place would take much memory."""
        sums_ns = [np.zeros(1, np.int64)]
        for part in pieces(len(self)):
            sums_ns.append(np.add.reduceat(self._kernel_ns_at(part), np.arange(0, part.stop - part.start, _BLOCK)))
        return np.cumsum(np.concatenate(sums_ns))

    def _kernel_ns_at(self, places: Integers | slice) -> Times:
        """Returns the time of the call at each place, or 0 if it is no kernel."""
        events = self.focus.events
        calls = self.calls[places]
        return np.where(self._is_kernel[events.keys[calls]], events.durations[calls], 0).astype(np.int64)

    @cached_property
    def _is_kernel(self) -> Mask:
        return self.focus.shapes_of("kernel")

    def _kernel_ns_before(self, places: Integers) -> int:
        """Returns the total time of the kernels before a place, summed over these places."""
        total_ns = self._kernel_ns_before_blocks[places // _BLOCK].sum()
        for offset in range(_BLOCK - 1):
            later = places[places % _BLOCK > offset]
            total_ns += self._kernel_ns_at(later - later % _BLOCK + offset).sum()
        return int(total_ns)

    def kernel_ns(self, region: Region) -> int:
        return self._kernel_ns_before(np.array([region.stop])) - self._kernel_ns_before(np.array([region.start]))

    def kernel_ns_launched(self, opens: Times, closes: Times) -> int:
        """Returns the total time of the kernels launched from any `opens[i]` until before `closes[i]`."""
        before_opens_ns = self._kernel_ns_before(np.searchsorted(self.launches, opens))
        return self._kernel_ns_before(np.searchsorted(self.launches, closes)) - before_opens_ns

    def region_between(self, open_ns: int, close_ns: int) -> Region:
        start, stop = np.searchsorted(self.launches, [open_ns, close_ns]).tolist()
        return Region(start, stop)

    @property
    def whole(self) -> Region:
        return Region(0, len(self))
