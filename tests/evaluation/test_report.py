import re
import shutil
from html.parser import HTMLParser

import pytest

import cplsh_tf
from cplsh_tf.cli.main import run
from cplsh_tf.evaluation.results import Evaluation, Row


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_the_page_stands_alone_and_titles_stay_text(titled_model, tmp_path):
    assert run(["report", f"--model_dir={titled_model.folder.path}", f"--output={tmp_path}/report.html"]) == 0
    page = Page(tmp_path / "report.html")
    assert not {"script", "b", "link", "img"} & set(page.tags) and not {"src", "href", "id"} & page.attributes
    assert "<script>red mug</script> & co" in page.text and '<b id="7">' in page.text
    assert page.tags.count("svg") == 5
    assert "on the training edges" in page.text and "flatters" in page.text


def test_quality_comes_from_an_evaluation_or_from_labels(titled_model, noise, tmp_path):
    scores = {"model": 0.612, "content": 0.734}
    Evaluation([Row("cold_start", "AUC", "<i>", name, 99, scores) for name in ("all", "degree 1")]).write(
        tmp_path / "e"
    )
    page = Page(cplsh_tf.report(titled_model.folder.path, tmp_path / "a.html", evaluation=tmp_path / "e"))
    assert all(part in page.text for part in ("Cold start: AUC, <i>", "0.734", "did not beat content"))

    labels = {name: f"<u>{label}" for name, label in zip(titled_model.ids.to_pylist(), noise.labels, strict=True)}
    page = Page(cplsh_tf.report(titled_model.folder.path, tmp_path / "b.html", labels=labels))
    assert "Accuracy, 10% labelled" in page.text and "<u>2" in page.text and "flatters" not in page.text


def test_a_shops_page_opens_with_the_owners_questions_and_holds_nobodys_history(tmp_path, shop_model):
    folder = shutil.copytree(shop_model.folder.path, tmp_path / "model")
    secret = [("private", item, 1_701_000_000 + at) for at, item in enumerate(["office-1", "garden-2"] * 20)]
    model = cplsh_tf.update(folder, events=secret, steps=0, export=False)
    rows = [
        Row("shop", "Recall", "10 of all", name, 900, {"model": 0.3, "free": 0.295, "best_sellers": 0.1})
        for name in ("all", "tail", "new", "degree 1", "degree 2-3")
    ]
    path = cplsh_tf.report(folder, tmp_path / "report.html", evaluation=Evaluation(rows))
    text = Page(path).text
    order = [
        "The model is level with the free baseline; better than best sellers.",
        "2023-11-14 to 2023-11-26",
        "Since version 1",
        "40 more events",
        "of the catalogue is shown",
        "The shelf that follows",
        "Inside the model",
    ]
    assert [text.index(part) for part in order] == sorted(text.index(part) for part in order)
    assert "private" not in text and ", then ".join(model.titles(["office-1", "garden-2"])) not in text
    assert "Recall at 10 of version 1, on" in Page(cplsh_tf.report(folder, tmp_path / "plain.html")).text
    assert not re.search(r"<text[^>]*>(new|tail)<", path.read_text(encoding="utf-8"))


def test_the_smallest_model_has_a_report(tmp_path):
    cplsh_tf.train(tmp_path / "model", edges=[("a", "b")], method="deepwalk", dim=1, steps=1, export=False)
    page = Page(cplsh_tf.report(tmp_path / "model", tmp_path / "report.html"))
    assert "does not hash" in page.text and "2 of 2 vertices" in page.text


@pytest.mark.parametrize("saved", ["", "[]", '{"rows": [{"task": "links"}]}'])
def test_a_file_that_is_no_evaluation_is_refused(titled_model, tmp_path, saved):
    (tmp_path / "e.json").write_text(saved)
    with pytest.raises(cplsh_tf.InputError, match="output of cplsh evaluate"):
        cplsh_tf.report(titled_model.folder.path, tmp_path / "report.html", evaluation=tmp_path / "e.json")
    assert not (tmp_path / "report.html").exists()
