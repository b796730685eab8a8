"""What each of the default preset's additions earns."""

from pipelines.papers import published
from pipelines.papers.command import main, spread, table
from pipelines.papers.study import Figures, Study, StudyOptions

OFF = (
    dict.fromkeys(["content_start", "linear_map", "centre"], False)
    | dict.fromkeys(["bucket_dropout", "cosine_scale", "content_share", "popularity"], 0.0)
    | dict.fromkeys(["own_rows", "hops", "hash_directions", "hash_tables"], 0)
)
DIGITS = {"Accuracy, 10% labelled": 1, "AUC, 30% removed": 3, "AUC, cold start": 3}


def run(options: StudyOptions) -> None:
    """Leaves out each of the default's additions in turn, and the buckets too."""
    study = Study(options)
    variants = {"default": {}} | {name: {name: value} for name, value in OFF.items()}
    figures = {
        name: {graph: _measure(study, graph, change) for graph in options.graphs} for name, change in variants.items()
    }
    parts = [
        "Below the default, each figure is the change from it with the same seed: a loss means the addition helps."
    ]
    for measure, digits in DIGITS.items():
        whole = {graph: found[measure] for graph, found in figures["default"].items()}
        lines = [["The default", *(spread(values, digits) for values in whole.values())]]
        for name, value in OFF.items():
            changes = (
                [ours - full for ours, full in zip(figures[name][graph][measure], values, strict=True)]
                for graph, values in whole.items()
            )
            flag = f"`--no{name}`" if value is False else f"`--{name}=0`"
            lines.append([flag, *(spread(change, digits, "+") for change in changes)])
        parts += [f"### {measure}", table(["", *map(str.title, options.graphs)], lines)]
    study.publish("ablation", parts, figures)


def _measure(study: Study, graph: str, change: dict[str, object]) -> Figures:
    settings = {"dim": published.DIM} | change
    return study.classes(graph, settings, [0.1]) | {
        "AUC, 30% removed": study.links(graph, settings, 0.3),
        "AUC, cold start": study.links(graph, settings, None),
    }


if __name__ == "__main__":
    main(run, StudyOptions)
