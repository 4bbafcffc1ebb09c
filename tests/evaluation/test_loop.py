"""The researcher's loop: train a baseline, edit the model, train again, and compare the two."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from mindcraft_jax import (
    Dataset,
    MindCraftError,
    compare,
    crossval,
    evaluate,
    export_weights,
    import_weights,
    predict,
    report,
    train,
)
from mindcraft_jax.experiments.claims import claimed
from mindcraft_jax.experiments.seed_table import SweepResults
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.runs.lookup import stored_evaluation
from mindcraft_jax.storage import absolute
from tests.dataset.corpora import files_in
from tests.models.test_editing import LAYER_NORM
from tests.paths import ROOT

TINY = ["transformer", "inputs=D", "text_encoder=mentions", "task=status", "width=32", "epochs=1"]
WITHOUT_JAX = """
import sys
from mindcraft_jax.cli._main import main
sys.exit(main() or ("jax" in sys.modules and "JAX was imported"))
"""


@pytest.mark.slow
def test_a_baseline_and_an_edited_model_are_compared_from_the_old_code_and_the_new(data, tmp_path):
    paper = shutil.copytree(ROOT / "mindcraft_jax", tmp_path / "mindcraft_jax") / "models" / "paper.py"
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    original = edited = paper.read_text()
    for line, added in LAYER_NORM.items():
        edited = edited.replace(line, added + line)

    def mindcraft(*words, code=0, start=("-m", "mindcraft_jax")):
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run(
            [sys.executable, *start, *words], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == code, done.stderr
        return done

    def shown(out):
        rows = json.loads(
            mindcraft("compare", "baseline", "normed", "--json", start=("-c", WITHOUT_JAX)).stdout
        )
        log = mindcraft("report", "baseline", "normed", "--out", out, "--traced-games", "1").stderr
        assert "Beliefs through time" in log and "has changed" in log
        assert "code differs" in (tmp_path / out / "report.html").read_text()
        tables = {path.name: numbers_in(path) for path in (tmp_path / out / "tables").glob("*.csv")}
        return rows["status"].pop("warnings"), rows["status"], tables

    trained = mindcraft("train", *TINY, "--data-dir", "data", "--workdir", "baseline")
    assert "test" not in trained.stdout
    paper.write_text(edited)
    refusal = mindcraft("train", *TINY, "--data-dir", "data", "--workdir", "baseline", code=2).stderr
    assert "--overwrite" in refusal and "--accept-changes" not in refusal  # the weights lack the new layer
    mindcraft("train", *TINY, "--data-dir", "data", "--workdir", "normed")

    before = [files_in(tmp_path / name) for name in ("baseline", "normed")]
    warnings, row, tables = shown("by-new-code")
    assert row["log_loss"]["difference"] != 0 and row["code"]["first"] != row["code"]["second"]
    assert [text.split(":")[0] for text in warnings if "Today's differs" in text] == ["baseline"]
    assert any("code differs" in text for text in warnings)

    paper.write_text(original)
    warnings, *numbers = shown("by-old-code")
    assert numbers == [row, tables] and any(tables.values())
    assert [text.split(":")[0] for text in warnings if "Today's differs" in text] == ["normed"]
    for words in (["evaluate", "normed"], ["report", "normed", "--out", "untraced", "--traced-games", "0"]):
        mindcraft(*words, start=("-c", WITHOUT_JAX))
    assert [files_in(tmp_path / name) for name in ("baseline", "normed")] == before


def numbers_in(table):
    cells = table.read_text().replace("\n", ",").split(",")
    return [cell for cell in cells if cell.removeprefix("-").replace(".", "", 1).isdecimal()]


def test_stored_scores_open_without_the_users_module_and_keep_their_warnings(project, data, tmp_path):
    runs = [tmp_path / "first", tmp_path / "second"]
    for seed, run in enumerate(runs):
        train(project.config(seed=seed, epochs=2, early_stopping=True, features="mine:Clock"), data, run)
    scores, compared = evaluate(runs[0], split="validation"), compare(*runs)
    (tmp_path / "mine.py").unlink()
    project.reload()
    assert evaluate(runs[0], split="validation") == scores and compare(*runs) == compared
    assert "chose the checkpoint" in scores["status"]["warnings"][0]


def test_overwrite_removes_only_our_files_and_only_once_every_check_has_passed(project, data, tmp_path):
    train(project.config(epochs=2), data, run := tmp_path / "run")
    evaluate(run, split="train")
    notes = [run / "notes.txt", run / "evaluation" / "train" / "notes.txt", run / "tensorboard" / "notes.txt"]
    for path in notes:
        path.write_text("mine")
    before = files_in(run)
    for mistake in (
        {"frozen": "nothing"},
        {"inputs": "V"},
        {"init_from": run},
        {"init_from": tmp_path / "no"},
    ):
        with pytest.raises(MindCraftError):
            train(project.config(**mistake), data, run, overwrite=True)
    project.edit("* noise for", "[..., :2] for")
    with pytest.raises(MindCraftError, match="logits"):
        train(project.config(), data, run, overwrite=True)
    assert files_in(run) == before

    project.edit("[..., :2] for", "* -noise for")
    train(project.config(), data, run, overwrite=True)
    train(project.config(), data, fresh := tmp_path / "fresh")
    assert evaluate(run) == evaluate(fresh)
    assert [path.read_text() for path in notes] == ["mine"] * 3
    assert not (run / "evaluation" / "train" / "scores.json").exists()
    assert len(list((run / "tensorboard").glob("events*"))) == 1


def test_accepted_changes_are_recorded_and_the_old_scores_are_kept_apart(project, data, tmp_path):
    train(project.config(), data, run := tmp_path / "run")
    old, began = evaluate(run)["status"], RunFolder(run).record.code
    project.edit("SIGN * head", "-SIGN * head")
    with pytest.raises(MindCraftError, match=f"mindcraft evaluate {run}` with --accept-changes"):
        next(predict(run, Dataset(data).games()))
    new = evaluate(run, accept_changes=True)["status"]
    assert next(predict(run, Dataset(data).games()))
    assert new["log_loss"] != old["log_loss"] and began.version in new["warnings"][0]
    assert [(change.step, change.earlier_code) for change in RunFolder(run).record.accepted] == [(1, began)]
    kept = json.loads((run / "evaluation" / "test.earlier1" / "scores.json").read_text())
    assert (kept["source"]["code"]["version"], kept["scores"]["status"]) == (began.version, old)
    assert "computed by code" not in " ".join(evaluate(run, split="validation")["status"]["warnings"])
    assert train(project.config(epochs=2), data, run, accept_changes=True)["epochs"] == 2


def test_the_best_epoch_is_scored_by_accepted_code_before_later_ones_compete(project, data, tmp_path):
    before = train(project.config(early_stopping=True, epochs=3), data, run := tmp_path / "run")
    project.edit("SIGN * head", "-SIGN * head")
    for epochs in (3, 9):
        result = train(project.config(early_stopping=True, epochs=epochs), data, run, accept_changes=True)
        scored = evaluate(run, split="validation")["status"]["weighted_f1"]
        assert result["validation_f1"] == pytest.approx(scored)
        assert epochs == 9 or scored != pytest.approx(before["validation_f1"])


def test_an_export_still_warns_of_accepted_changes(project, data, tmp_path):
    train(project.config(), data, run := tmp_path / "run")
    project.edit("SIGN * head", "-SIGN * head")
    evaluate(run, accept_changes=True)
    export_weights(run, file := tmp_path / "model.safetensors")
    import_weights(file, received := tmp_path / "received")
    assert "--accept-changes" in " ".join(evaluate(received, data_dir=data)["status"]["warnings"])


def test_a_half_edited_model_costs_a_report_only_the_part_that_needs_it(project, data, tmp_path, caplog):
    train(project.config(), data, run := tmp_path / "run")
    project.edit("batch.question + heard", "batch.question[..., :7] + heard")
    report(run, tmp_path / "report", traced_games=1)
    assert "fails to run" in caplog.text and (tmp_path / "report" / "report.html").exists()


def test_different_models_are_not_shown_as_seeds_of_one(project, data, tmp_path):
    changes = {"first": {}, "seed": {"seed": 1}, "other": {"learning_rate": 0.01}}
    for name, change in changes.items():
        train(project.config(**change), data, tmp_path / name)
    seeds, models = (evaluate([tmp_path / "first", tmp_path / name])["status"] for name in ("seed", "other"))
    assert seeds["seed_interval"] and "different models" not in " ".join(seeds["warnings"])
    assert models["seed_interval"] is None and "learning_rate" in " ".join(models["warnings"])


@pytest.mark.parametrize(
    ("change", "stored"),
    [
        ({}, {"plan-true": 2, "plan-false": 2}),
        ({"epochs": 2}, {"plan-true": 1}),
        ({"overwrite": True}, {"plan-true": 1}),
        ({"grid.width": "8"}, {"plan-true_width-8": 1}),
    ],
)
def test_a_smaller_sweep_says_truly_which_results_the_folder_keeps(
    project, data, tmp_path, caplog, change, stored
):
    whole = project.sweep(data, root := absolute(tmp_path / "sweep"), seeds=2, **{"grid.plan": "true,false"})
    assert "plan-true and plan-false have the very same" in str(whole)  # this model reads no plan
    project.sweep(data, root, seeds=1, **{"grid.plan": "true"} | change)
    assert ("now read this sweep" in caplog.text, "keeps the results" in caplog.text) == (
        bool(change),
        not change,
    )
    assert {one.name: len(one.seeds) for one in SweepResults.load(root).settings} == stored
    for name, seeds in stored.items():
        assert len(stored_evaluation(RunFolder(root / name), "test").predictions) == seeds
    with pytest.raises(MindCraftError, match="setting's folder"):
        evaluate(root)


@pytest.mark.parametrize(("name", "advice"), [("mine:Wordz", "'Words'"), ("mine.py:Words", ": mine:Words")])
def test_a_misnamed_class_is_not_blamed_on_the_path(project, data, tmp_path, name, advice):
    with pytest.raises(MindCraftError, match=advice):
        train(project.config(text_encoder=name), data, tmp_path / "run")


def test_changes_that_the_weights_do_not_fit_are_not_accepted(project, data, tmp_path):
    train(project.config(), data, run := tmp_path / "run")
    before = files_in(run)
    project.edit("self.heads", "self.outputs")
    with pytest.raises(MindCraftError, match=r"cannot go on with today's code.*--overwrite"):
        train(project.config(epochs=2), data, run, accept_changes=True)
    assert files_in(run) == before


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["overwrite", "accept_changes"])
def test_each_way_past_a_refusal_works_for_a_cross_validation(project, data, tmp_path, flag):
    old = crossval(project.config(), data, root := tmp_path / "folds", folds=2)["status"]
    project.edit("SIGN * head", "-SIGN * head")
    with pytest.raises(MindCraftError, match=f"--{flag.replace('_', '-')}"):
        crossval(project.config(), data, root, folds=2, seeds=2)
    assert evaluate(root)["status"]["log_loss"] == old["log_loss"]
    new = crossval(project.config(), data, root, folds=2, seeds=2, **{flag: True})["status"]
    assert len(new["by_seed"]) == 2
    assert ("--accept-changes" in " ".join(new["warnings"])) == (flag == "accept_changes")
    assert evaluate(root)["status"]["warnings"] == new["warnings"]
    kept = [json.loads(path.read_text()) for path in root.glob("evaluation/*.earlier*/scores.json")]
    assert [one["scores"]["status"]["log_loss"] for one in kept] == [old["log_loss"]] * (flag != "overwrite")


def test_shards_cannot_overwrite_each_others_runs(project, data, tmp_path):
    with pytest.raises(MindCraftError, match="several processes"):
        project.sweep(data, tmp_path / "sweep", shard="0/2", seeds=2, overwrite=True)


def test_overwrite_spares_runs_that_it_does_not_replace(project, data, tmp_path):
    project.sweep(data, root := absolute(tmp_path / "sweep"))
    shutil.rmtree((home := tmp_path / "sweep" / "default") / "evaluation")
    before, running = files_in(home / "seed0"), {"other": project.config()}
    with claimed(root, running, "another dataset", None), pytest.raises(MindCraftError, match="running"):
        project.sweep(data, root, overwrite=True)
    train(project.config(), data, home, overwrite=True)  # with `/seed1` forgotten
    assert files_in(home / "seed0") == before


def test_seeds_are_not_pooled_by_an_edited_metric_under_their_own_version(project, data, tmp_path):
    for seed in range(2):
        train(project.config(seed=seed, task="mine:Wording"), data, tmp_path / "seeds" / f"seed{seed}")
    project.edit('"other")\n', '"other")\n\n    def score(self, total):\n        return 0.125\n')
    for command in (lambda: evaluate(tmp_path / "seeds"), lambda: compare(*(tmp_path / "seeds").iterdir())):
        with pytest.raises(MindCraftError, match="task mine:Wording"):
            command()
    assert evaluate(tmp_path / "seeds", accept_changes=True)["mine:Wording"]["by_seed"] == [0.125] * 2
