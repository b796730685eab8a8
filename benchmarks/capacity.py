"""Time and peak memory on large inputs.

python -m benchmarks.capacity shop ITEMS EVENTS
python -m benchmarks.capacity graph FOLDER        (with edges.tsv and content.npy)
"""

import sys
import tempfile
from pathlib import Path

from benchmarks import data
from benchmarks.measure import command


def main(kind: str, *arguments: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if kind == "shop":
            inputs = data.shop(folder, *map(int, arguments))
        else:
            inputs = {"edges": Path(*arguments, "edges.tsv"), "content": Path(*arguments, "content.npy")}
        model = {"model_dir": folder / "model"}
        print("train:", command("train", **model, **inputs), flush=True)
        print("embed:", command("embed", **model, output=folder / "vectors.npz"), flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
