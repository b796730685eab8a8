"""Real processes, really killed."""

import shutil
import signal
import subprocess

import numpy as np
import pytest

import cplsh_tf
from cplsh_tf.cli.main import run
from tests.checks import COMMAND, OUTPUTS
from tests.processes import Process, command

OFTEN = 0.001  # Seconds. Some of the moments to catch are short.


@pytest.fixture
def words(tmp_path, graph):
    np.savetxt(tmp_path / "edges.tsv", graph[0], "%d")
    np.save(tmp_path / "content.npy", graph[1])
    files = [f"--edges={tmp_path}/edges.tsv", f"--content={tmp_path}/content.npy"]
    return ["train", *files, "--dim=16", "--steps=900", "--batch_walks=16", "--checkpoint_seconds=0", "--noxla"]


@pytest.fixture
def start(tmp_path_factory):
    return lambda *arguments: Process(tmp_path_factory.mktemp("process") / "log", command, *arguments)


def changed_from_now(path):
    def stamp():
        return path.stat().st_mtime_ns if path.exists() else None

    first = stamp()
    return lambda: stamp() != first


def visible(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.glob("[ev]*/[0-9]*"))


def assert_as_if_unbroken(folder, words):
    assert run([*words, f"--model_dir={folder.with_name('unbroken')}", "--noexport"]) == 0
    resumed, unbroken = cplsh_tf.Model(folder), cplsh_tf.Model(folder.with_name("unbroken"))
    assert resumed.stored.manifest.history == unbroken.stored.manifest.history
    for name in OUTPUTS:
        np.testing.assert_array_equal(getattr(resumed.embed(), name), getattr(unbroken.embed(), name))


def test_a_run_survives_every_kind_of_stop_and_ends_bit_for_bit_the_same(tmp_path, words, start, capsys):
    folder = tmp_path / "broken"
    checkpoint, training = folder / ".cplsh-work/checkpoint.npz", [*words, f"--model_dir={folder}"]

    for stop, status in [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]:
        process = start(training)
        process.wait_for(changed_from_now(checkpoint), OFTEN)
        process.send(signal.SIGSTOP)
        assert run(training) == 1
        assert "in use by another run" in capsys.readouterr().err
        process.send(stop)
        if stop != signal.SIGKILL:
            process.send(signal.SIGCONT)
        assert ("Resuming from step" in process.output(status)) == (stop != signal.SIGINT)
        assert visible(folder) == []

    assert run([*training, "--seed=1"]) == 1
    assert "other inputs or settings" in capsys.readouterr().err

    start(training, 20_000).output(status=1)
    assert visible(folder) == []

    process = start(training)
    process.wait_for(lambda: any(folder.glob("export/.partial-*")), OFTEN)
    process.kill()
    assert visible(folder) == []

    # Not forked, so that TensorFlow's import has its chance to print.
    errors = subprocess.run([*COMMAND, *training], capture_output=True, text=True, check=True).stderr
    assert visible(folder) == ["export/1", "versions/1"]
    assert all(line[:1].isalpha() and "WARNING" not in line and ".cc:" not in line for line in errors.splitlines())
    assert not list(folder.glob("*/.partial-*"))

    assert_as_if_unbroken(folder, words)


def test_a_compiled_run_resumes_bit_for_bit_too(tmp_path, words, start, capsys):
    folder, words = tmp_path / "broken", [*words, "--xla", "--noexport"]
    process = start([*words, f"--model_dir={folder}"])
    process.wait_for(changed_from_now(folder / ".cplsh-work/checkpoint.npz"), OFTEN)
    process.kill()
    assert run([*words, f"--model_dir={folder}"]) == 0
    assert "Resuming from step" in capsys.readouterr().err
    assert_as_if_unbroken(folder, words)


def test_a_killed_update_leaves_the_last_model_and_can_be_repeated(tmp_path, graph_model, start):
    folder = shutil.copytree(graph_model.folder.path, tmp_path / "model")
    (tmp_path / "more.tsv").write_text("1 999\n")
    updating = ["update", f"--model_dir={folder}", f"--edges={tmp_path}/more.tsv", "--steps=5"]
    process = start(updating)
    process.wait_for(lambda: any(folder.glob("versions/.partial-*/2/graph.npz")), OFTEN)
    process.kill()
    assert (visible(folder), len(cplsh_tf.Model(folder).ids)) == (["export/1", "versions/1"], 240)
    assert run(updating) == 0
    assert (len(visible(folder)), len(cplsh_tf.Model(folder).ids)) == (4, 241)


def test_a_disk_that_fills_during_the_export_publishes_nothing(tmp_path, graph_model, start):
    process = start(["export", f"--model_dir={graph_model.folder.path}", f"--export_dir={tmp_path}"], 20_000)
    [message] = process.output(status=1).splitlines()
    assert "the export could not be written" in message
    assert not list(tmp_path.iterdir())


def test_a_killed_embed_leaves_the_earlier_output(tmp_path, shop_model, start):
    output = tmp_path / "vectors.csv"
    output.write_text("earlier")
    (tmp_path / "titles.csv").write_text("id,title\n" + "".join(f"{n},red tent\n" for n in range(100_000)))
    process = start(
        ["embed", f"--model_dir={shop_model.folder.path}", f"--text={tmp_path}/titles.csv", f"--output={output}"]
    )
    process.wait_for(lambda: any(tmp_path.glob(".partial-*")), OFTEN)
    process.kill()
    assert output.read_text() == "earlier"
