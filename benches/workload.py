"""What a workload is made of: contenders that are measured, and targets that compare them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

WARM_UP_SHARE = 1 / 3


@dataclass(frozen=True)
class Job:
    """The setting of one measurement."""

    directory: Path
    """Empty, on tmpfs, and removed afterwards."""
    quick: bool

    def scaled(self, count: int) -> int:
        return max(count // 20, 3) if self.quick else count


@dataclass(frozen=True)
class Figures:
    """The outcome of one measurement. Times are in nanoseconds."""

    p50: float
    p99: float
    p999: float
    mean: float
    rows_per_second: float | None = None
    private_bytes: float | None = None

    @classmethod
    def of(
        cls, samples_ns: ArrayLike, *, rows: int | None = None, private_bytes: int | None = None
    ) -> "Figures":
        """Sums up the samples after the warm-up. Each sample wrote `rows` rows."""
        samples = np.asarray(samples_ns, dtype=float)
        samples = samples[int(len(samples) * WARM_UP_SHARE) :]
        p50, p99, p999 = (float(value) for value in np.percentile(samples, [50, 99, 99.9]))
        mean = float(samples.mean())
        return cls(p50, p99, p999, mean, rows and rows * 1e9 / mean, private_bytes)


Contender = Callable[[Job], Figures]
Run = Mapping[str, Figures]
"""The figures of each contender in one run."""


@dataclass(frozen=True)
class Target:
    """A bound on a ratio between figures of the same run."""

    name: str
    ratio: Callable[[Run], float]
    at_least: float = -np.inf
    at_most: float = np.inf


def ratio(figure: str, of: str, *to: str) -> Callable[[Run], float]:
    """One contender's figure, divided by the lowest that the others have."""
    return lambda run: float(
        getattr(run[of], figure) / min(getattr(run[other], figure) for other in to)
    )


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    contenders: Mapping[str, Contender]
    targets: Sequence[Target]
