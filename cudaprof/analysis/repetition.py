"""Finds the stretch that repeats in a sequence of kernels."""

import numpy as np

from cudaprof.trace.arrays import Integers, pieces

LEAST_REPEATS = 3
_SAMPLED = 1 << 18
_CANDIDATES = 24
_LEAST_MATCH = 0.8
_BASE = np.uint64(0x9E3779B97F4A7C15)


def _period(sequence: Integers) -> int | None:
    """The shortest shift under which the sequence best matches itself. A layer within a step matches less well."""
    signal = np.exp(2j * np.pi * np.random.default_rng(0).random(int(sequence.max()) + 1))[sequence]
    spectrum = np.fft.fft(signal - signal.mean(), 2 * len(signal))
    shifts = np.arange(1, len(signal) // 2 + 1)
    likeness = np.fft.ifft(np.abs(spectrum) ** 2).real[shifts] / (len(signal) - shifts)
    best = shifts[np.argsort(-likeness, kind="stable")[:_CANDIDATES]].tolist()
    # The best may be multiples of the period.
    divisors = {int(d) + 1 for shift in best for d in np.flatnonzero(shift % shifts[:shift] == 0)}
    candidates = sorted({1, *divisors})[:500]
    matches = [np.mean(sequence[shift:] == sequence[:-shift]) for shift in candidates]
    enough = max(max(matches) - 2 / len(sequence), _LEAST_MATCH)
    return next((shift for shift, match in zip(candidates, matches, strict=True) if match >= enough), None)


def _occurrences(sequence: Integers, pattern: Integers) -> Integers:
    """By a rolling hash, modulo 2⁶⁴."""
    length, found = len(pattern), []
    for part in pieces(len(sequence) - length + 1):
        values = sequence[part.start : part.stop + length - 1].astype(np.uint64) + np.uint64(1)
        powers = np.cumprod(np.full(len(values), _BASE))
        sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(values * powers)])
        wanted = np.sum((pattern.astype(np.uint64) + np.uint64(1)) * powers[:length], keepdims=True)
        hashes = (sums[length:] - sums[:-length]) * powers[:1]
        found.append(np.flatnonzero(hashes == wanted * powers[: len(hashes)]) + part.start)
    return np.concatenate(found)


def repetitions(sequence: Integers) -> tuple[Integers, int] | None:
    """Where each repetition begins, and its length. The last ends where the repeating does."""
    if len(sequence) < LEAST_REPEATS:
        return None
    # Set-up and clean-up do not repeat, so both ends are left out where there is enough else.
    sample = sequence[len(sequence) // 4 : len(sequence) - len(sequence) // 16][-_SAMPLED:]
    if not (period := _period(sample) if len(sample) > 2 else None):
        return None
    for begin in range(len(sample) - period, -1, -period)[:8]:
        starts = _occurrences(sequence, sample[begin : begin + period])
        if 2 * len(starts) * period >= len(sample):
            break
    rest = sequence[starts[-1] + period :][:period]
    phase = int(np.argmin(np.append(rest == sequence[starts[-1] :][: len(rest)], False)))
    starts = _occurrences(sequence, sequence[starts[-1] + phase :][:period])
    starts = starts[np.append(True, np.diff(starts) >= period)]
    return (starts, period) if len(starts) >= LEAST_REPEATS else None
