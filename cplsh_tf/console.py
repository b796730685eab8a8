"""Shows the stages of a run on standard error, and keeps their times."""

import contextlib
import sys
import time
from collections import defaultdict
from collections.abc import Iterator

from tqdm import tqdm

_BAR = "{desc:<22}{percentage:3.0f}% {bar:20} {remaining} left, {rate_fmt}{postfix}"


class Console:
    """Silent unless `shown`. Bars are drawn only on a terminal; a log gets a line now and then."""

    def __init__(self, shown: bool = False) -> None:
        self.shown = shown
        self.seconds: dict[str, float] = defaultdict(float)

    @contextlib.contextmanager
    def stage(self, name: str, total: int | None = None, unit: str = "rows", done: int = 0) -> Iterator[tqdm]:
        start, terminal = time.perf_counter(), sys.stderr.isatty()
        with tqdm(
            desc=name,
            total=total,
            initial=done,
            unit=f" {unit}",
            unit_scale=True,
            bar_format=(_BAR if total else "{desc:<22}{elapsed}{postfix}") + ("" if terminal else "\n"),
            disable=not self.shown,
            leave=False,
            mininterval=0.2 if terminal else 30,
            maxinterval=60,
            delay=0 if terminal else 30,
        ) as bar:
            yield bar
        seconds = time.perf_counter() - start
        self.seconds[name] += seconds
        self.say(f"{name:<22}{seconds:6.1f} s  {getattr(bar, 'postfix', None) or ''}".rstrip())

    def say(self, line: str) -> None:
        if self.shown:
            print(line, file=sys.stderr, flush=True)


def byte_size(count: float) -> str:
    return tqdm.format_sizeof(count, "B") if count >= 1000 else f"{count}B"
