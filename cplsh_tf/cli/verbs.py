"""Each verb: its own flags, and the call that it makes."""

import dataclasses
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cplsh_tf
from cplsh_tf.api.demo import demo as run_demo
from cplsh_tf.api.summary import summary
from cplsh_tf.atomic import published
from cplsh_tf.cli.flags import Verb
from cplsh_tf.console import Console
from cplsh_tf.errors import InputError
from cplsh_tf.inputs import ReadOptions
from cplsh_tf.options import option
from cplsh_tf.settings import RunOptions, Settings, UpdateOptions


@dataclasses.dataclass
class InModel:
    model_dir: str = option(None, "The folder of the model.")


@dataclasses.dataclass
class Described:
    content: str = option(
        None, "Vectors: .npy or SciPy .npz, whose row i is the vertex i, or a table with an id column."
    )
    text: str = option(None, "A table of ids and titles.")


@dataclasses.dataclass
class Linked:
    edges: str = option(None, "A table of source, target and an optional weight; or an adjacency list, .mat or .cites.")
    events: str = option(None, "A log of session or user, item, and an optional time and weight.")


@dataclasses.dataclass
class TrainFlags(Described, Linked, InModel):
    walks: str = option(None, "Your own sequences: a text or Parquet file, a folder, a glob, or - for standard input.")


@dataclasses.dataclass
class UpdateFlags(Described, Linked, InModel):
    retire: str = option(None, "A file of ids that are never to be recommended again.")


@dataclasses.dataclass
class EmbedFlags(Described, InModel):
    output: str = option(None, "The file to write: .npz, .parquet, .csv, .tsv, or .txt for word2vec text.")


@dataclasses.dataclass
class SearchFlags(Described, InModel):
    top_k: int = option(10, "Items to return for each query.")
    approximate: bool = option(False, "Search through a FAISS index, which is built on first use.")
    output: str = option(None, "A JSON Lines file to write, in place of standard output.")


@dataclasses.dataclass
class RecommendFlags(SearchFlags):
    queries: str = option(None, 'JSON Lines of {"footprint": [ids], "candidates": [ids]}; candidates are optional.')


@dataclasses.dataclass
class SimilarFlags(SearchFlags):
    id: list[str] = option(None, "A known vertex. May be repeated.")
    title: list[str] = option(None, "A typed title. May be repeated.")


@dataclasses.dataclass
class ExportFlags(InModel):
    export_dir: str = option(None, "Publish the next SavedModel version here. Default: MODEL_DIR/export.")
    export_catalogue: bool = option(None, "Put the known vertices in it. Default: as the last time.")


@dataclasses.dataclass
class DemoFlags:
    folder: str = option("demo", "Where to write the shop and its model.")


def train(**flags: Any) -> None:
    """Trains a model, and exports it as a SavedModel."""
    _summarise(cplsh_tf.train(console=Console(shown=True), **flags), flags)


def update(**flags: Any) -> None:
    """Continues a model with new edges, events and items, in the same vector space."""
    _summarise(cplsh_tf.update(console=Console(shown=True), **flags), flags)


def embed(model_dir: str, output: str, **flags: Any) -> None:
    """Writes the vectors of all known vertices, or of new --content and --text."""
    model = cplsh_tf.Model(model_dir)
    _spare_inputs(output, flags)
    print(f"Wrote {model.embed_to(output, **flags):,} vectors of {model.space} to {output}", file=sys.stderr)


def recommend(model_dir: str, output: str | None = None, **flags: Any) -> None:
    """Ranks items against footprints. --content and --text add items that training never met."""
    _spare_inputs(output, flags)
    rankings = cplsh_tf.Model(model_dir).recommend(**flags)
    unknown = {name: None for ranking in rankings for name in ranking.unknown}
    replies = (
        {"items": ranking.items, "scores": ranking.scores} | ({"unknown": ranking.unknown} if ranking.unknown else {})
        for ranking in rankings
    )
    _write_lines(replies, output)
    if unknown:
        print(f"{len(unknown):,} unknown ids were passed over, such as {next(iter(unknown))!r}", file=sys.stderr)


def similar(model_dir: str, id: Any = None, title: Any = None, output: str | None = None, **flags: Any) -> None:
    """Lists the known vertices nearest to an --id, a --title, or each row of --content and --text."""
    _spare_inputs(output, flags)
    model = cplsh_tf.Model(model_dir)
    if title:
        if "text" in flags:
            raise InputError("give either --title or --text")
        flags["text"] = {typed: typed for typed in title}
    found = model.similar(id, **flags)
    titles = iter(model.titles([item for ranking in found.values() for item in ranking.items]))
    replies: list[dict[str, Any]] = [
        {
            "query": query,
            "items": ranking.items,
            "scores": ranking.scores,
            "titles": [next(titles) for _ in ranking.items],
        }
        for query, ranking in found.items()
    ]
    if output:
        _write_lines(replies, output)
        return
    for reply, own_title in zip(replies, model.titles(found) if id else [""] * len(found), strict=True):
        print(_printable(f"{reply['query']}  {own_title}"))
        for item, score, text in zip(reply["items"], reply["scores"], reply["titles"], strict=True):
            print("  " + _printable(f"{score:6.3f}  {item}  {text[:100]}"))


def export(model_dir: str, export_dir: str | None = None, export_catalogue: bool | None = None) -> None:
    """Publishes the model as the next SavedModel version."""
    print(cplsh_tf.Model(model_dir).export(export_dir, export_catalogue))


def demo(folder: str = DemoFlags.folder) -> None:
    """Generates a small shop, trains on it, and recommends a brand-new item."""
    run_demo(Path(folder))


def _summarise(model: cplsh_tf.Model, flags: dict[str, Any]) -> None:
    print("\n" + summary(model, Path(flags.get("export_dir") or model.folder.exports)))


def _spare_inputs(output: str | None, flags: dict[str, Any]) -> None:
    for name in ("content", "text", "queries"):
        if output and name in flags and Path(flags[name]).resolve() == Path(output).resolve():
            raise InputError(f"--output would overwrite --{name}")


def _printable(text: str) -> str:
    """A title must not be able to steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text).rstrip()


def _write_lines(replies: Iterable[dict[str, Any]], output: str | None) -> None:
    lines = (json.dumps(reply, ensure_ascii=False) + "\n" for reply in replies)
    if output is None:
        sys.stdout.writelines(lines)
        return
    with published(Path(output)) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(lines)


_READING = {"Reading files": ReadOptions}
_MODEL = "Model (where no default is shown, the method, the preset and the size of the graph set it)"
VERBS = {
    "train": Verb(train, {"Files": TrainFlags, _MODEL: Settings, "Run": RunOptions} | _READING, ["model_dir"]),
    "embed": Verb(embed, {"Flags": EmbedFlags} | _READING, ["model_dir", "output"]),
    "recommend": Verb(recommend, {"Flags": RecommendFlags} | _READING, ["model_dir", "queries"]),
    "similar": Verb(similar, {"Flags": SimilarFlags} | _READING, ["model_dir"]),
    "update": Verb(
        update, {"Files": UpdateFlags, "Update": UpdateOptions, "Run": RunOptions} | _READING, ["model_dir"]
    ),
    "export": Verb(export, {"Flags": ExportFlags}, ["model_dir"]),
    "demo": Verb(demo, {"Flags": DemoFlags}),
}
