"""`sweep folds=N`: the choice of a setting is scored on games that had no part in it."""

import json
import random
from pathlib import Path
from types import SimpleNamespace

import pytest

from mindcraft_jax import Prediction, compare, report
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.experiments import selection
from mindcraft_jax.experiments.cross_validation import CrossValidation
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.runs.scores import CROSSVAL, Evaluation, ScoredWeights, Source
from mindcraft_jax.tasks.predictions import answered_cases
from mindcraft_jax.tasks.scores import mean_score
from tests.small import SMALL_OVERRIDES, small_config


def plan_for(data, folder, folds):
    return CrossValidation(small_config(task="knowledge"), data, RunFolder(folder), folds)


@pytest.mark.parametrize(("folds", "runs"), [(2, 4), (3, 3), (5, 10)])
def test_a_fold_has_no_part_in_the_runs_that_choose_for_it(small_data, tmp_path, folds, runs):
    plan = plan_for(PreparedData(small_data), tmp_path, folds)
    everything = {game.name for games in plan.by_fold.values() for game in games}
    trained = {job.label: job for job in selection.inner_jobs(plan, 0)}
    assert len(trained) == runs
    for fold, games in plan.by_fold.items():
        outside, scored = everything - {game.name for game in games}, []
        for job, held_out in selection._inner_runs(plan, 0, fold):
            scored += (names := [game.name for game in held_out])
            seen = {game.name for game in (*job.training_games, *job.validation_games)}
            assert seen == outside - set(names)
            assert job.training_games == trained[job.label].training_games
        assert sorted(scored) == sorted(outside)


def guesses(views, salt, skill):
    """Right with the chance `skill`, by a lot that is the same for a case in each run of a setting."""
    predictions = []
    for case in answered_cases(views, ["knowledge"]):
        rng = random.Random(f"{salt} {case.game} {case.view} {case.step}")
        answer = case.answer if rng.random() < skill else rng.choice(["YES", "NO", "MAYBE"])
        predictions.append(Prediction(**vars(case), probabilities={answer: 1.0}))
    return predictions


def choose_among(data, folder, skills, monkeypatch):
    def model(path, data):
        name = path.parent.parent.name
        return SimpleNamespace(predict=lambda feed: guesses(feed.views, folder / name, skills[name]))

    monkeypatch.setattr(selection, "TrainedModel", model)
    monkeypatch.setattr(RunFolder, "record", SimpleNamespace(accepted=()))
    monkeypatch.setattr(selection, "make_evaluation", lambda data, split, seeds, *_: seeds)
    rivals, scores = {}, []
    for name in skills:
        plan = plan_for(data, f"/made-up/{folder}/{name}", 3)
        pooled = [guesses(data.feed(plan.config, data.dataset.games()).views, folder / name, skills[name])]
        weights = {f"seed0/fold{fold}": ScoredWeights("best", "", True) for fold in range(3)}
        rivals[name] = plan, Evaluation(CROSSVAL, "", "", {}, pooled, Source.of_runs(plan.config, weights))
        scores.append(mean_score("knowledge", pooled))
    chosen, nested = selection.nested_evaluation(rivals, [0])
    return chosen, max(scores), mean_score("knowledge", nested)


def test_among_guessers_the_best_looks_better_than_chance_and_the_nested_score_does_not(
    small_data, monkeypatch
):
    data, guessers = PreparedData(small_data), {f"guesser{at}": 0 for at in range(10)}
    trials = [choose_among(data, Path(f"trial{at}"), guessers, monkeypatch) for at in range(12)]
    best, nested = (sum(trial[at] for trial in trials) / len(trials) for at in (1, 2))
    assert best > 0.40 and nested == pytest.approx(1 / 3, abs=0.04)
    chosen, _, nested = choose_among(data, Path("real"), guessers | {"able": 1}, monkeypatch)
    assert (set(chosen.values()), nested) == ({"able"}, 1)


@pytest.mark.slow
def test_a_sweep_over_folds_is_printed_stored_compared_and_reported(mindcraft, small_data, tmp_path):
    run = tmp_path / "run"
    words = ["transformer", "--data-dir", small_data, *SMALL_OVERRIDES[:-1], "folds=3"]
    command = ["sweep", *words, "--workdir", run, "grid.epochs=1,2", "together=1"]
    half = mindcraft(*command, "shard=1/2").out
    assert "1 of 2 cross-validations are not finished" in half and "nested" not in half
    table = mindcraft(*command).out
    assert "Crossval F1" in table and "nested cross-validation" in table
    again = mindcraft(*command, "--json")
    results = json.loads(again.out)
    assert ", epoch " not in again.err

    # Each setting is what `crossval` gives, and each fold's predictions are those of its choice.
    alone = mindcraft("crossval", *words, "--workdir", run / "epochs-2", "epochs=2", "--json")
    assert json.loads(alone.out) == results["settings"][1]["scores"]["crossval"]
    (choice,) = results["selection"]
    nested = Evaluation.load(RunFolder(run).evaluations / CROSSVAL)
    assert (nested.scores, nested.scores["status"]["count"]) == (choice["scores"], 12 * 6)
    for fold, games in plan_for(PreparedData(small_data), run, 3).by_fold.items():
        own = Evaluation.load(RunFolder(run / choice["chosen"][str(fold)]).evaluations / CROSSVAL)
        names = {game.name for game in games}
        ours, theirs = ([one for one in side.predictions[0] if one.game in names] for side in (nested, own))
        assert ours == theirs
    assert compare(run, run / "epochs-1", split="crossval")["task"]["games"] == 12
    assert "epochs=2" in report(run, tmp_path / "out").read_text()
