import shutil

import pytest

from cplsh_tf.api.opened import OpenedVersion
from tests.updates.logs import QUIET, TITLES, visits


@pytest.fixture(scope="session")
def trained_month(trained_once):
    """Thirty days of a small shop. Tests must leave it as it is."""
    settings = {"dim": 16, "content_dim": 16, "steps": 40, "batch_walks": 128, "ranker": "mean"}
    return trained_once("month", events=visits(range(30)), text=TITLES, **settings, **QUIET)


@pytest.fixture
def month(tmp_path, trained_month):
    return shutil.copytree(trained_month.folder.path, tmp_path / "model")


@pytest.fixture
def light_exports(monkeypatch):
    """For tests of which export goes where: in place of a SavedModel, a list of the retired ids."""

    def write_export(stored, path, with_catalogue):
        (path / "assets.extra").mkdir(parents=True)
        (path / "saved_model.pb").write_text("")
        (path / "retired.txt").write_text(" ".join(stored.ids.filter(stored.retired).to_pylist()))

    monkeypatch.setattr(OpenedVersion, "write_export", write_export)
