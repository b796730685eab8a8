import json
import subprocess
import sys

import numpy as np
import pytest

import cplsh_tf
from cplsh_tf.cli.main import VERBS, run
from tests.checks import run_python


def cplsh(verb, **flags):
    return run([verb, *(f"--{name}={value}" for name, value in flags.items())])


def test_help_and_vectors_by_id_do_not_import_tensorflow(tmp_path, shop_model):
    model = f"--model_dir={shop_model.folder.path}"
    commands = [
        ["--help"],
        *([verb, "--helpfull"] for verb in VERBS),
        ["embed", model, f"--output={tmp_path}/all.parquet"],
    ]
    code = f"""
import sys
from cplsh_tf.cli.main import run
assert not any(run(command) for command in {commands})
assert not {{"tensorflow", "keras", "sklearn", "matplotlib"}} & set(sys.modules)
"""
    assert "--hash_bits" in run_python(code)


def test_a_verbs_help_lists_only_its_flags(capsys):
    run(["embed", "--help"])
    text = capsys.readouterr().out
    assert "--output" in text
    assert "--hash_bits" not in text


@pytest.mark.parametrize("verb", VERBS)
def test_help_shows_about_a_dozen_flags(verb, capsys):
    run([verb, "--help"])
    assert 1 <= capsys.readouterr().out.count("\n  --") <= 13


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("trian", "no verb 'trian'"),
        ("train --edges=e.csv", "needs --model_dir"),
        ("train --model_dir=m", "exactly one of --edges"),
        ("train --model_dir=m --edges=e.csv --events=e.csv", "exactly one of --edges"),
        ("train --model_dir=m --edges=absent.csv", "absent.csv"),
        ("train --model_dir=m --edges=bad.csv", "bad.csv, line 2"),
        ("train --model_dir=m --edges=loops.csv", "nothing to train on"),
        ("train --model_dir=e.csv --edges=e.csv", "must be a folder"),
        ("train --model_dir=m --edges=e.csv --dim=0", "--dim is 0"),
        ("train --model_dir=m --edges=e.csv --dim=many", "--dim"),
        ("train --model_dir=m --edges=e.csv --hash_bit=3", "hash_bits"),
        ("train --model_dir=m --edges=e.csv --method=sage", "one of cplsh"),
        ("train --model_dir=m --edges=e.csv --content=absent.npy --hash_bits=40", "would need"),
        ("train --model_dir=m --edges=e.csv --method=app --linear_map", "needs --method=cplsh"),
        ("train --flagfile=absent.flags", "absent.flags"),
        ("embed --model_dir=m --output=o.npz", "holds no model"),
        ("update --model_dir=m --edges=e.csv", "holds no model"),
    ],
)
def test_bad_input_gets_one_message(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    for name, text in {"e": "1,2\n2,3\n", "bad": "1,2,1\n2,3,-1\n", "loops": "1,1\n2,2\n"}.items():
        (tmp_path / f"{name}.csv").write_text(text)
    assert run(words.split()) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


def test_ids_come_back_as_typed_through_a_flagfile(tmp_path, capsys):
    ids = ["007", "7", "NA", "1e3", "New York", "北京", str(2**70)]
    rows = "".join(f"{tail};{head};1,5\r\n" for tail, head in zip(ids, [*ids[1:], ids[0]], strict=True))
    (tmp_path / "edges.csv").write_text("Source;Target;Weight\r\n" + rows, encoding="utf-8-sig", newline="")
    (tmp_path / "run.flags").write_text(f"--edges={tmp_path}/edges.csv\n--dim=4\n--steps=3\n")
    assert cplsh("train", flagfile=tmp_path / "run.flags", model_dir=tmp_path / "model") == 0
    summary = capsys.readouterr().out
    assert all(part in summary for part in ("7 vertices, 7 edges", "Weight", "Encoder", "Catalogue", "export/1"))
    assert cplsh("embed", model_dir=tmp_path / "model", output=tmp_path / "all.npz") == 0
    saved = np.load(tmp_path / "all.npz")
    assert sorted(saved["ids"]) == sorted(ids)
    assert str(saved["space"]) in summary

    import tensorflow as tf

    loaded = tf.saved_model.load(str(tmp_path / "model/export/1"))
    served = loaded.signatures["serving_default"](id=tf.constant([*saved["ids"], "absent"]))
    assert served["found"].numpy().tolist() == [True] * 7 + [False]
    np.testing.assert_array_equal(served["target"][:7], saved["target"])


def test_recommend_reports_unknown_ids_and_uses_the_rest(tmp_path, shop_model, capsys):
    query = {"footprint": ["garden-0", "lost"], "candidates": ["office-2", "new", "gone", "garden-0"]}
    (tmp_path / "queries.jsonl").write_text(json.dumps(query) + "\n")
    (tmp_path / "new.csv").write_text("id,title\nnew,Copper watering can\n")
    files = {"queries": tmp_path / "queries.jsonl", "text": tmp_path / "new.csv", "output": tmp_path / "out.jsonl"}
    assert cplsh("recommend", model_dir=shop_model.folder.path, top_k=6, **files) == 0
    reply = json.loads(files["output"].read_text())
    assert (reply["items"], reply["unknown"]) == (["new", "office-2"], ["lost", "gone"])
    assert "2 unknown ids" in capsys.readouterr().err
    assert cplsh("recommend", model_dir=shop_model.folder.path, **files | {"output": files["queries"]}) == 1


def test_similar_prints_titles_beside_ids(shop_model, shop, capsys):
    assert cplsh("similar", model_dir=shop_model.folder.path, title="a big rucksack", top_k=3) == 0
    _, *lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 3
    for _, item, title in (line.split(maxsplit=2) for line in lines):
        assert item.startswith("camping")
        assert title == shop[1][item]


def test_the_demo_tells_the_whole_story(tmp_path, capsys):
    assert cplsh("demo", folder=tmp_path) == 0
    steps = {part.split()[0]: part for part in capsys.readouterr().out.split("\n$ cplsh ")[1:]}
    assert list(steps) == ["train", "recommend", "serve", "update", "rollback", "versions"]
    assert "listed after training" in steps["recommend"]
    _, sold_out, second, *_, first_afterwards, _, _ = steps["serve"].strip().splitlines()[1:]
    assert sold_out.startswith("  ") and first_afterwards != sold_out and second in steps["serve"].split("POST")[-1]
    assert [row["current"] for row in cplsh_tf.versions(tmp_path / "model")] == [True, False]


def test_tensorflow_loads_beside_a_slow_read_and_a_refusal_still_reaches_standard_error(tmp_path):
    script = """
import sys, time
from cplsh_tf import startup
from cplsh_tf.api import train
from cplsh_tf.cli.main import run
read, startup._LARGE_BYTES = train.read_corpus, 1

def slowly(*arguments):
    while "tensorflow" not in sys.modules:
        time.sleep(0.01)
    return read(*arguments)

train.read_corpus = slowly
sys.exit(run(["train", "--edges=edges.csv", "--model_dir=model"]))
"""
    (tmp_path / "edges.csv").write_text("source,target,weight\na,b,-1\n")
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode and "line 2: the weight is -1" in done.stderr
