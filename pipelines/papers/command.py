"""What the studies' commands share: their flags, and the look of their tables."""

import os
import statistics
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from cplsh_tf.cli.flags import Verb
from cplsh_tf.errors import CplshError


def main(study: Callable[[Any], None], options: type) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    name, verb = sys.modules["__main__"].__spec__.name, Verb(study, {"Flags": options}, ["data", "output"])

    def renamed(text: object) -> str:
        return str(text).replace(f"cplsh {name}", f"python -m {name}")

    try:
        if "--help" in sys.argv:
            print(renamed(verb.help(name)))
        else:
            study(options(**verb.parse(name, sys.argv[1:])))
    except CplshError as error:
        sys.exit(renamed(error))


def spread(values: Sequence[float], digits: int, sign: str = "") -> str:
    deviation = f" ± {statistics.stdev(values):.{digits}f}" if len(values) > 1 else ""
    return f"{statistics.mean(values):{sign}.{digits}f}{deviation}"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, ["---"] * len(head), *rows))
