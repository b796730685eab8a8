"""How much each item of a shop is wanted, and whether that is rising."""

import dataclasses

import numpy as np

from cplsh_tf.inputs import Events

_EDGE_MEMORY, _DEMAND_MEMORY = 0.5, 0.02  # Half-lives, as shares of the first log's span.
_DAY = 86_400


@dataclasses.dataclass(frozen=True)
class Clock:
    """In seconds. A half-life of 0 stands for no fading."""

    start: float
    end: float
    edge_half_life: float
    demand_half_life: float

    @classmethod
    def of(cls, events: Events, half_life_days: float | None, earlier: "Clock | None") -> "Clock | None":
        if events.times is None:
            return None
        end = float(events.times.max())
        if earlier:
            return dataclasses.replace(earlier, end=end)
        span = end - float(np.quantile(events.times, 0.01))  # A few stray dates must not stretch it.
        edge_half_life = span * _EDGE_MEMORY if half_life_days is None else half_life_days * _DAY
        return cls(float(events.times.min()), end, edge_half_life, span * _DEMAND_MEMORY)


def fading(seconds: float | np.ndarray, half_life: float) -> np.ndarray:
    return np.exp2(-np.maximum(seconds, 0) / half_life) if half_life else np.ones_like(seconds, float)


@dataclasses.dataclass(frozen=True)
class Demand:
    total: np.ndarray  # Each item's events.
    recent: np.ndarray  # The same, with old events faded.
    clock: Clock | None

    @classmethod
    def of(cls, events: Events, clock: Clock | None) -> "Demand":
        weights = np.ones(len(events)) if events.weights is None else events.weights
        recent = weights
        if clock and events.times is not None:
            recent = weights * fading(clock.end - events.times, clock.demand_half_life)
        size = len(events.ids)
        return cls(np.bincount(events.items, weights, size), np.bincount(events.items, recent, size), clock)

    def placed(self, rows: np.ndarray, size: int) -> "Demand":
        """With item i moved to `rows[i]`."""
        return Demand(np.bincount(rows, self.total, size), np.bincount(rows, self.recent, size), self.clock)

    def followed_by(self, later: "Demand") -> "Demand":
        if not (self.clock and later.clock):
            return Demand(self.total + later.total, self.recent + later.recent, self.clock)
        clock = dataclasses.replace(self.clock, end=max(self.clock.end, later.clock.end))
        kept, added = (fading(clock.end - end, clock.demand_half_life) for end in (self.clock.end, later.clock.end))
        return Demand(self.total + later.total, self.recent * kept + later.recent * added, clock)
