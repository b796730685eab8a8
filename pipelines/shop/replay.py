"""Replays a log's last days as nightly updates, with the accidents of a real feed, and compares with a fresh training.

python -m pipelines.shop.replay DATA/retail OUTPUT

The folder holds events.csv.gz (session, item, time) and text.csv (id, text). Its last 7 days are kept for scoring.
"""

import dataclasses
import sys
from pathlib import Path

import numpy as np

import cplsh_tf
from cplsh_tf.inputs import read_events, read_text

DAY = 86_400
_QUIET = {"export": False, "tensorboard": False}
_FOOTPRINT = 20

Row = tuple[str, str, float]


@dataclasses.dataclass(frozen=True)
class Replay:
    cases: int
    recalls: dict[str, float]  # At 10, on the days kept for scoring, of each model.
    judged: int  # Good updates that had enough cases for the gate.
    refused: list[str]  # The gate's messages about good updates.
    bad_update: str | None  # Its message about a bad one, or None if that was published.
    extra_events: int  # What the updated model has counted beyond the clean log and the bot.


def replay(
    log: list[Row],
    titles: dict[str, str],
    output: Path,
    nights: int = 30,
    scored_days: int = 7,
    flood: int = 100_000,
    **settings: object,
) -> Replay:
    """`flood` is the number of the bot's events, and of the spoiled backfill's."""
    by_day: dict[int, list[Row]] = {}
    for row in sorted(log, key=lambda row: row[2]):
        by_day.setdefault(int(row[2] // DAY), []).append(row)
    days = list(by_day.values())
    past, replayed, later = (
        _flat(days[: -nights - scored_days]),
        days[-nights - scored_days : -scored_days],
        days[-scored_days:],
    )

    def described(rows: list[Row]) -> dict[str, str]:
        return {item: titles[item] for _, item, _ in rows}

    models = {"first": cplsh_tf.train(output / "nightly", events=past, text=described(past), **_QUIET, **settings)}
    model, refused = models["first"], []
    for rows in _with_accidents(replayed, flood):
        known = set(model.ids.to_pylist())
        try:
            new = {item: title for item, title in described(rows).items() if item not in known}
            model = cplsh_tf.update(output / "nightly", events=rows, text=new or None, **_QUIET)
        except cplsh_tf.WorseModelError as refusal:
            refused.append(str(refusal))
    clean = past + _flat(replayed)
    models |= {
        "updated": model,
        "fresh": cplsh_tf.train(output / "fresh", events=clean, text=described(clean), **_QUIET, **settings),
    }

    bad_update, models["spoiled"] = _bad_update(model, later[0], output / "spoiled", flood)
    footprints, answers = _cases(_flat(later[1:]))
    return Replay(
        cases=len(answers),
        recalls={name: _recall(one, footprints, answers, described(_flat(later))) for name, one in models.items()},
        judged=sum(bool(version["gate"]) for version in cplsh_tf.versions(output / "nightly")),
        refused=refused,
        bad_update=bad_update,
        extra_events=model.stored.event_count - len(clean) - flood,
    )


def _flat(days: list[list[Row]]) -> list[Row]:
    return [row for rows in days for row in rows]


def _with_accidents(days: list[list[Row]], flood: int) -> list[list[Row]]:
    """One day has a mistyped year and one a bot; one is missed and comes with the next; and one is sent twice."""
    nights = [list(rows) for rows in days]
    stray, bot, missed, repeated = (len(days) * fifth // 5 for fifth in range(1, 5))
    _, item, time = days[stray][0]
    nights[stray].append(("typo", item, time + 365 * DAY))
    items, start = [item for _, item, _ in days[bot]], days[bot][0][2]
    nights[bot] += [("bot", items[step * 7 % len(items)], start + step / 10) for step in range(flood)]
    nights[missed + 1] = nights[missed] + nights[missed + 1]
    nights.insert(repeated + 1, days[repeated])
    del nights[missed]
    return nights


def _bad_update(model: cplsh_tf.Model, day: list[Row], folder: Path, flood: int) -> tuple[str | None, cplsh_tf.Model]:
    """A good day, with an export whose item column is out of step: in a large backfill, and in the titles.

    Returns the gate's message, and the model that `force` then gives.
    """
    model.folder.copy(model.stored, folder)
    rng, ids, start = np.random.default_rng(0), model.ids.to_pylist(), day[0][2] - DAY / 2
    items = rng.choice(ids, flood).tolist()
    events = [(f"backfill-{at // 10}", item, start + at / 10) for at, item in enumerate(items)] + day
    text = dict(zip(ids, rng.permutation(model.titles(ids)).tolist(), strict=True))
    try:
        return None, cplsh_tf.update(folder, events=events, text=text, **_QUIET)
    except cplsh_tf.WorseModelError as refusal:
        return str(refusal), cplsh_tf.update(folder, events=events, text=text, force=True, **_QUIET)


def _cases(rows: list[Row]) -> tuple[list[list[str]], list[str]]:
    """Every event that is not a session's first, and does not repeat one of the session's last few."""
    sessions: dict[str, list[str]] = {}
    footprints, answers = [], []
    for session, item, _ in rows:
        before = sessions.setdefault(session, [])
        if before and item not in before[-_FOOTPRINT:]:
            footprints.append(before[-_FOOTPRINT:])
            answers.append(item)
        before.append(item)
    return footprints, answers


def _recall(model: cplsh_tf.Model, footprints: list[list[str]], answers: list[str], titles: dict[str, str]) -> float:
    shown = model.recommend([{"footprint": footprint} for footprint in footprints], 10, text=titles)
    return float(np.mean([answer in ranking.items for answer, ranking in zip(answers, shown, strict=True)]))


def main(data: Path, output: Path) -> None:
    events, texts = read_events(data / "events.csv.gz"), read_text(data / "text.csv")
    columns = (events.session_ids.take(events.sessions), events.ids.take(events.items))
    log = list(zip(*(column.to_pylist() for column in columns), events.times.tolist(), strict=True))
    found = replay(log, dict(zip(texts.ids.to_pylist(), texts.texts.to_pylist(), strict=True)), output)
    print(
        f"Recall at 10 on {found.cases:,} later events:",
        *(f"{name} {value:.1%}" for name, value in found.recalls.items()),
    )
    print(f"Events counted beyond the clean log and the bot: {found.extra_events}")
    print(
        f"Good updates: {found.judged} passed the gate, and {len(found.refused)} were refused", *found.refused, sep="\n"
    )
    print(f"The spoiled update: {found.bad_update or 'it was published'}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
