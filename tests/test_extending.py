"""The example's parts train and evaluate through the command line."""

import json
import runpy

import pytest

import mindcraft_jax
from tests.paths import ROOT
from tests.small import SMALL_OVERRIDES, best_weights, build_small

PARTS = [
    "core=my_parts:FadingCore",
    "frame_encoder=my_parts:MeanColours",
    "text_encoder=my_parts:HashedWords",
]


@pytest.mark.parametrize(
    ("overrides", "weight", "shape"),
    [
        (
            [*PARTS, "inputs=D+V", "options.half_life=1", "learning_rate=0.003"],
            "core/linear/kernel",
            (2 + 256 + 100 + 32, 32),
        ),
        (["model=my_parts:QuestionOnly", "learning_rate=0.05"], "heads/status/kernel", (100, 3)),
    ],
)
@pytest.mark.slow
def test_parts_from_outside_learn(mindcraft, monkeypatch, tmp_path, overrides, weight, shape):
    monkeypatch.syspath_prepend(ROOT / "examples")
    data, run = build_small(tmp_path, video="inputs=D+V" in overrides, seconds=15), tmp_path / "run"
    settings = [*SMALL_OVERRIDES, "task=status", "epochs=4", *overrides]
    assert mindcraft("train", "transformer", "--data-dir", data, "--workdir", run, *settings).code == 0
    assert best_weights(run).params[weight].shape == shape
    assert json.loads(mindcraft("evaluate", run, "--json").out)["status"]["weighted_f1"] > 0.9


REPLY, WORKED_ON = "new_task:GetsReply", "new_set_task:WorkedOn"
NEW = [f"task=status,{REPLY},{WORKED_ON}", "features=new_input:Silence,new_input:LineShape"]


@pytest.fixture
def run_with_examples(mindcraft, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")

    def run(*words):
        outcome = mindcraft(*words)
        assert outcome.code == 0, outcome.err
        return outcome.out

    return run


def test_a_new_model_learns_beside_new_tasks_and_inputs(run_with_examples, small_data, tmp_path):
    settings = [*SMALL_OVERRIDES, *NEW, "model=new_model:RecentChat", "learning_rate=0.02", "epochs=4"]
    run_with_examples("train", "transformer", "--data-dir", small_data, "--workdir", tmp_path, *settings)
    scores = json.loads(run_with_examples("evaluate", tmp_path, "--json"))
    assert scores["status"]["weighted_f1"] > 0.9
    assert {task: (one["count"], list(one["baselines"])) for task, one in scores.items()} == {
        "status": (12, ["chance", "most_frequent", "prior", "human"]),
        WORKED_ON: (4, ["whole_plan"]),
        REPLY: (32, ["chance", "most_frequent"]),
    }
    last = json.loads((tmp_path / "metrics.jsonl").read_text().splitlines()[-1])
    assert {f"validation_f1/{task}" for task in scores} <= last.keys()
    assert f"{WORKED_ON}: mean_f1" in run_with_examples("evaluate", tmp_path)


@pytest.mark.slow
def test_new_tasks_and_inputs_in_experiments_and_reports(run_with_examples, small_data, tmp_path):
    common = ["transformer", *SMALL_OVERRIDES, *NEW, "--data-dir", small_data, "--workdir"]
    table = run_with_examples("sweep", *common, tmp_path / "sweep", "seeds=2")
    assert all(text in table for text in (REPLY, WORKED_ON, "Test Score", "Whole plan"))
    pooled = json.loads(run_with_examples("crossval", *common, tmp_path / "folds", "folds=2", "--json"))
    assert (pooled[WORKED_ON]["count"], pooled[REPLY]["count"]) == (24, 24 * 8)

    seeds = [tmp_path / "sweep" / "default" / f"seed{seed}" for seed in (0, 1)]
    compared = json.loads(run_with_examples("compare", *seeds, "--json"))[WORKED_ON]
    assert compared["difference"] == pytest.approx(compared["first"] - compared["second"])

    run_with_examples("report", tmp_path / "folds", "--out", tmp_path / "report")
    page = (tmp_path / "report" / "report.html").read_text()
    assert all(text in page for text in ("GetsReply", "Mean F1 of", "on 24 answers", "Whole plan"))


def test_every_public_name_exists_and_is_documented():
    for name in mindcraft_jax.__all__:
        assert getattr(mindcraft_jax, name).__name__ == name
        assert getattr(mindcraft_jax, name).__doc__, f"The API reference would have no text for {name}."


def test_the_example_table_has_whole_scores_of_the_same_questions(small_data, tmp_path, monkeypatch, capsys):
    def scored(name, data, answer):
        asked = [one for one in mindcraft_jax.export_questions(data) if one["task"] == "status"]
        lines = [json.dumps({"id": one["id"], "predicted": answer}) for one in asked]
        (tmp_path / f"{name}.jsonl").write_text("\n".join(lines))
        return mindcraft_jax.score_predictions(f"{name}.jsonl", data, workdir=name)["status"]["weighted_f1"]

    def table(*folders):
        monkeypatch.setattr("sys.argv", ["score_table.py", "test", *folders])
        runpy.run_path(ROOT / "examples" / "score_table.py")
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    yes, no = scored("yes", small_data, "YES"), scored("no", small_data, "NO")
    printed = table("yes", "no")
    assert f"| yes | {yes:.3f}" in printed
    assert f"| no | {no:.3f}" in printed

    scored("a|<b>", small_data, "YES")
    assert rf"| a\|\<b\> | {yes:.3f}" in table("a|<b>")

    scored("other", build_small(tmp_path, seconds=15), "YES")
    with pytest.raises(SystemExit, match="same status questions"):
        table("yes", "other")
    (tmp_path / "no" / "evaluation" / "test" / "predictions.jsonl").write_text("")
    with pytest.raises(SystemExit, match="predictions"):
        table("no")
