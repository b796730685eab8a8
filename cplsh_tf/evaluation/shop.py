"""Replays the later part of a log: given a visit's last items, is the next one among those shown?"""

import dataclasses

import numpy as np

from cplsh_tf.errors import InputError
from cplsh_tf.evaluation.options import EvaluateOptions
from cplsh_tf.evaluation.results import Row
from cplsh_tf.evaluation.slices import at_most, by_degree, sliced
from cplsh_tf.inputs import Events, Ids, positions

TRAINED_SHARE = 0.6
_BLOCK_VALUES = 1 << 25
_MOST_SCORES = 2_000_000_000  # Queries times items, over the whole catalogue.


@dataclasses.dataclass(frozen=True)
class ShopSplit:
    """Items are rows of the graph, and -1 pads."""

    train: Events
    sold: np.ndarray  # [items], events in training.
    footprints: np.ndarray  # [queries, footprint]
    answers: np.ndarray  # [queries]
    rivals: np.ndarray  # [queries, shelf - 1]

    def against_baselines(
        self, contestants: dict[str, np.ndarray], degree: np.ndarray, options: EvaluateOptions
    ) -> list[Row]:
        searched = min(len(self.answers), max(1, _MOST_SCORES // len(self.sold)))
        on_shelf, overall = {}, {}
        for name, vectors in (contestants | {"popularity": self.sold[:, None]}).items():
            items = vectors.astype(np.float32, copy=False)
            interests = np.zeros((len(self.answers), items.shape[1]), np.float32)
            for seen in self.footprints.T:
                interests += items[seen] * (seen >= 0)[:, None]
            if name == "popularity":
                interests[:] = 1
            on_shelf[name] = self.hits(interests, items, options.shown, shelved=True)
            overall[name] = self.hits(interests[:searched], items, options.top_k, shelved=False)

        sold, rows = self.sold[self.answers], []
        slices = {"new": sold == 0, "tail": (sold > 0) & (sold <= np.median(self.sold[self.sold > 0]))}
        slices |= by_degree(np.where(sold > 0, degree[self.answers], -1))
        for metric, setting, hits in (
            ("Hit rate", f"{options.shown} of a shelf of {(self.rivals >= 0).sum(1).max() + 1}", on_shelf),
            ("Recall", f"{options.top_k} of all {len(self.sold):,} items", overall),
        ):
            count = len(hits["popularity"])
            masks = {name: mask[:count] for name, mask in slices.items()}
            rows += sliced(
                ("shop", metric, setting), hits, lambda hit, at: float(hit[at].mean()), masks, np.ones(count)
            )
        return rows

    def hits(self, interests: np.ndarray, items: np.ndarray, shown: int, shelved: bool) -> np.ndarray:
        """The chance that each query's answer is shown, with ties broken at random. A zero vector is never shown."""
        usable, hits = np.append(items.any(1), False), []
        step = max(1, _BLOCK_VALUES // (self.rivals.shape[1] * items.shape[1] if shelved else len(items)))
        for start in range(0, len(interests), step):
            block = slice(start, min(start + step, len(interests)))
            answers = self.answers[block, None]
            if shelved:
                offered = np.hstack([answers, self.rivals[block]])
                scores = np.where(usable[offered], np.einsum("qsd,qd->qs", items[offered], interests[block]), -np.inf)
                own = scores[:, :1]
            else:
                scores = interests[block] @ items.T
                own = np.take_along_axis(scores, answers, 1)
                scores[:, ~usable[:-1]] = -np.inf
                query, place = np.nonzero(self.footprints[block] >= 0)
                scores[query, self.footprints[block][query, place]] = -np.inf
            chance = (shown - (scores > own).sum(1)) / np.maximum((scores == own).sum(1), 1)
            hits.append(chance.clip(0, 1) * usable[answers[:, 0]])
        return np.concatenate(hits)


def split_log(events: Events, ids: Ids, idle_seconds: float | None, options: EvaluateOptions, seed: int) -> ShopSplit:
    """Trains on the earlier events or, if the log has no times, on sessions picked at random."""
    rng, items = np.random.default_rng(seed), positions(events.ids, ids)[events.items]
    times = rng.random(events.sessions.max() + 1)[events.sessions] if events.times is None else events.times
    early = times < np.quantile(times, TRAINED_SHARE, method="higher")
    visits, later = events.visits(idle_seconds)[~early].astype(np.int64), items[~early]
    # A return to an item is no recommendation, so each counts once in a visit.
    firsts = np.sort(np.unique(visits * len(ids) + later, return_index=True)[1])
    visits, later = visits[firsts], later[firsts]
    places = at_most(options.max_cases, np.flatnonzero(np.diff(visits) == 0) + 1, rng)
    if not early.any() or not len(places):
        raise InputError(
            f"the log cannot be split: it needs events before its last {1 - TRAINED_SHARE:.0%}, "
            "and a visit with two different items within it"
        )
    before = places[:, None] - np.arange(options.footprint, 0, -1)
    same_visit = (before >= 0) & (visits[before.clip(0)] == visits[places, None])
    footprints, answers = np.where(same_visit, later[before.clip(0)], -1), later[places]
    rivals = _shelves(np.unique(later), np.column_stack([footprints, answers]), options.shelf - 1, rng)
    return ShopSplit(events.where(early), np.bincount(items[early], minlength=len(ids)), footprints, answers, rivals)


def _shelves(on_sale: np.ndarray, barred: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """For each row of `barred`, up to `size` other items, drawn evenly."""
    width = min(len(on_sale), size + barred.shape[1])
    drawn = np.array([rng.choice(on_sale, width, replace=False) for _ in barred])
    for column in barred.T:
        drawn[drawn == column[:, None]] = -1
    return np.take_along_axis(drawn, np.argsort(drawn < 0, axis=1, kind="stable")[:, :size], 1)
