import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import f1_score, log_loss

from mindcraft_jax import MindCraftError, Preempted, compare, evaluate, load_config, sweep
from mindcraft_jax.config.files import PRESETS, read_settings
from mindcraft_jax.experiments import cross_validation
from mindcraft_jax.experiments.grid import make_grid
from mindcraft_jax.experiments.seed_table import SettingResult, SweepResults, published
from mindcraft_jax.models.network import Network
from mindcraft_jax.runs.scores import Evaluation
from mindcraft_jax.storage import absolute
from tests.small import SMALL, SMALL_OVERRIDES
from tests.training.runs import at_step


def table2(**overrides):
    return make_grid(read_settings("table2"), overrides)


@pytest.mark.parametrize("preset", sorted(path.stem for path in PRESETS.glob("*.yaml")))
def test_every_preset_makes_a_model(preset):
    assert Network(make_grid(read_settings(preset), {}).settings[0].config, 69).shapes.params


def test_table2_is_the_papers_18_settings_with_10_seeds():
    grid = table2()
    assert (
        len({published(one.config, *one.config.task) for one in grid.settings} - {None})
        == len(grid.settings)
        == 18
    )
    assert grid.seeds == range(10)
    assert load_config("paper_lstm", task="task", inputs="V") in [setting.config for setting in grid.settings]


def test_overrides_narrow_and_add_axes():
    grid = table2(
        inputs="D", task="status,task", core="gru", **{"grid.plan": "true,false", "seed": "5", "seeds": "2"}
    )
    assert [(one.config.task, one.config.plan) for one in grid.settings] == [
        ((task,), plan) for task in ("status", "task") for plan in (True, False)
    ]
    assert list(grid.seeds) == [5, 6]


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("workers", [1, 4, 18, 45])
def test_shards_cover_every_run_once(workers, first):
    shares = [table2(shard=f"{index}/{workers}").share() for index in range(first, first + workers)]
    runs = [(setting.name, seed) for share in shares for setting, seeds in share for seed in seeds]
    assert len(runs) == len(set(runs)) == 180
    assert {sum(len(seeds) for _, seeds in share) for share in shares} == {180 // workers}
    assert workers != 18 or all(len(share) == 1 for share in shares)


@pytest.mark.parametrize(
    "overrides", [{"shard": "3/2"}, {"seeds": "0"}, {"inputs": "D,D"}, {"grid.seed": "1,2"}]
)
def test_a_bad_grid_is_refused(overrides):
    with pytest.raises(MindCraftError):
        table2(**overrides)


@pytest.mark.slow
def test_workers_share_a_sweep_and_finished_runs_are_skipped(small_data, tmp_path, monkeypatch):
    settings = SMALL | {"seeds": 2, "together": 1}
    half = sweep("transformer", small_data, tmp_path, **settings, shard="0/2")
    assert "1 of 2 runs are not finished" in str(half)
    sweep("transformer", small_data, tmp_path, **settings, shard="1/2")
    monkeypatch.delattr(cross_validation, "train_job")
    whole = sweep("transformer", small_data, tmp_path, **settings)
    assert not whole.failures
    alone = [evaluate(tmp_path / "default" / f"seed{seed}")["task"]["weighted_f1"] for seed in (0, 1)]
    assert whole.settings[0].scores["test"]["task"]["by_seed"] == alone
    assert str(SweepResults.load(absolute(tmp_path))) == str(whole)
    with pytest.raises(MindCraftError, match="epochs was 2 and is now 1"):
        sweep("transformer", small_data, tmp_path, **settings | {"epochs": 1})


@pytest.mark.slow
def test_a_failed_run_is_reported_and_the_others_go_on(mindcraft, small_data, tmp_path):
    words = ["--data-dir", small_data, "--workdir", tmp_path, "--json", *SMALL_OVERRIDES]
    words += ["grid.learning_rate=1e30,0.001"]
    result = mindcraft("sweep", "transformer", *words)
    printed = json.loads(result.out)
    assert result.code == 1
    assert ["learning_rate" in cause for cause in printed["failures"].values()] == [True]
    assert [setting["seeds"] for setting in printed["settings"]] == [[], [0]]
    # Another share's failure stays in the table.
    assert json.loads(mindcraft("sweep", "transformer", *words, "shard=1/2").out) == printed


TWO_SEEDS = SMALL | {"seeds": 2, "together": 1}


@pytest.fixture(scope="module")
def swept_once(small_data, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("swept")
    sweep("transformer", small_data, workdir, **TWO_SEEDS)
    return workdir


@pytest.fixture
def swept(swept_once, tmp_path):
    return shutil.copytree(swept_once, tmp_path / "swept")


def stored_predictions(workdir, place="default"):
    return Evaluation.load(absolute(workdir / place / "evaluation" / "test")).predictions


def test_a_seed_scored_while_the_sweep_was_stopped_is_scored_again(swept_once, small_data, tmp_path):
    def preempt():
        raise Preempted

    with at_step(26, preempt):
        sweep("transformer", small_data, tmp_path, **TWO_SEEDS | {"seeds": 1})
    evaluate(seed := tmp_path / "default" / "seed0")
    early = shutil.copytree(seed / "evaluation" / "test", tmp_path / "early")
    for _ in range(2):
        sweep("transformer", small_data, tmp_path, **TWO_SEEDS | {"seeds": 1})
        assert stored_predictions(tmp_path) == stored_predictions(swept_once)[:1]
        shutil.copytree(early, seed / "evaluation" / "test", dirs_exist_ok=True)


def test_a_seeds_cut_predictions_are_made_again(swept, swept_once, small_data):
    path = swept / "default/seed1/evaluation/test/predictions.jsonl"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:3]))
    sweep("transformer", small_data, swept, **TWO_SEEDS)
    assert stored_predictions(swept) == stored_predictions(swept_once)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"seed": 7, "dropout": 0.5}, "dropout was 0.2"), ({"folds": 3}, "holds a sweep's")],
)
def test_another_experiment_does_not_replace_a_settings_scores(swept, small_data, change, message):
    with pytest.raises(MindCraftError, match=message):
        sweep("transformer", small_data, swept, **TWO_SEEDS | change)


@pytest.mark.slow
def test_the_ensemble_is_the_mean_of_the_seeds_probabilities(mindcraft, swept):
    seeds = [[one for one in seed if one.task == "knowledge"] for seed in stored_predictions(swept)]
    mean = np.mean([[list(one.probabilities.values()) for one in seed] for seed in seeds], 0)
    predicted = np.array(list(seeds[0][0].probabilities))[mean.argmax(1)]
    wanted = f1_score([one.answer for one in seeds[0]], predicted, average="weighted")

    runs = [swept / "default" / f"seed{seed}" for seed in (0, 1)]
    stored = SweepResults.load(absolute(swept)).settings[0].scores["test"]
    assert stored["knowledge"]["ensemble"]["weighted_f1"] == pytest.approx(wanted)
    assert json.loads(mindcraft("evaluate", *runs, "--json").out) == stored
    assert "ensemble of 2" in mindcraft("evaluate", swept / "default").out
    compared = compare(swept / "default", runs[0], ensemble=True)
    assert compared["knowledge"]["first"] == pytest.approx(wanted)

    right = [list(one.probabilities).index(one.answer) for one in seeds[0]]
    loss = pytest.approx(log_loss(right, mean / mean.sum(1, keepdims=True), labels=range(3)), abs=1e-5)
    assert stored["knowledge"]["ensemble"]["log_loss"] == loss == compared["knowledge"]["log_loss"]["first"]
    assert compared["knowledge"]["log_loss"]["second"] == pytest.approx(
        evaluate(runs[0])["knowledge"]["log_loss"]
    )


def test_the_table_has_log_loss_and_the_one_answer_flag_stays_with_its_task(swept_once):
    results = SweepResults.load(absolute(swept_once))
    scores = results.settings[0].scores["test"]
    figures = [f"{scores['status'][key]:.3f}" for key in ("log_loss", "brier", "calibration_error")]
    assert ["status", *figures] in [line.split()[:4] for line in str(results).splitlines()]
    assert scores["status"]["warnings"] == []
    (flag,) = scores["knowledge"]["warnings"]
    assert "2 of 2 seeds give only one answer" in flag and flag in str(results)


def made_up_results(configs, validation, **options):
    """A setting for each config, whose tasks have these validation scores, and the reverse on test."""

    def scores(config, values):
        rest = {"seed_interval": None, "game_interval": None, "baselines": {"chance": 0.25, "human": None}}
        return {task: {"weighted_f1": one} | rest for task, one in zip(config.task, values, strict=True)}

    settings = [
        SettingResult(
            f"core-{config.core}",
            {"core": config.core},
            config,
            [0],
            {"test": scores(config, [1 - one for one in values]), "validation": scores(config, values)},
        )
        for config, values in zip(configs, validation, strict=True)
    ]
    return SweepResults(1, None, False, settings, {}, **options)


def test_the_table_gives_the_mean_over_tasks_and_marks_the_best_by_validation():
    configs = [load_config(core, task="status,task", width=32) for core in ("lstm", "transformer")]
    results = made_up_results(configs, [(0.6, 0.1), (0.5, 0.4)])
    assert [line.split() for line in str(results).splitlines()[:7]] == [
        ["Task", "core", "Seeds", "Best", "Test", "F1", "Validation", "F1", "Chance"],
        ["status", "lstm", "1", "*", "0.400", "0.600", "0.250"],
        ["status", "transformer", "1", "0.500", "0.500", "0.250"],
        ["task", "lstm", "1", "0.900", "0.100", "0.250"],
        ["task", "transformer", "1", "*", "0.600", "0.400", "0.250"],
        ["mean", "lstm", "1", "0.650", "0.350", "0.250"],
        ["mean", "transformer", "1", "*", "0.550", "0.450", "0.250"],
    ]
    assert results.to_json()["best"] == ["core-transformer"]
    assert not any(word in str(results).lower() for word in ("paper", "published", "blank_cnn"))


def test_published_values_stand_only_beside_the_papers_own_model():
    paper = load_config("paper_transformer", inputs="D")
    table = str(made_up_results([paper], [(0.5,)]))
    for said in ("not the paper's official one", "blank_cnn is off", "0.398 ±0.022"):
        assert said in table
    for change in ({"width": 32}, {"text_encoder": "mentions"}, {"init_from": "runs/other"}):
        assert published(replace(paper, **change), "status") is None
    assert published(replace(paper, inputs="V", frame_encoder="my_parts:MeanColours"), "status") is None
