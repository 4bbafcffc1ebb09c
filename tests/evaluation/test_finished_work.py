"""No command replaces finished work in silence, or leaves it out of reach."""

import json
import shutil

import pytest

from mindcraft_jax import MindCraftError, evaluate, export_questions, score_predictions, train
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.experiments.claims import claimed
from mindcraft_jax.runs.folder import with_absolute_paths
from mindcraft_jax.storage import absolute
from tests.dataset.corpora import files_in
from tests.small import small_config
from tests.training.runs import assert_identical, metrics, train_until


@pytest.fixture
def run(small_run, tmp_path):
    """Two epochs of 16 updates."""
    return shutil.copytree(small_run, tmp_path / "run")


def test_a_mistyped_extension_is_taken_back(run, small_run, small_data):
    scores = evaluate(run)
    train_until(33, small_config(epochs=2000), small_data, run)
    train(small_config(), small_data, run)
    assert_identical(run, small_run)
    assert evaluate(run) == scores


def test_any_epochs_that_a_run_has_not_passed_will_do(run, small_data):
    train_until(49, small_config(epochs=2000), small_data, run)
    with pytest.raises(MindCraftError, match=r"after epoch 2\b.*reached epoch 4"):
        train(small_config(), small_data, run)
    assert train(small_config(epochs=4), small_data, run)["epochs"] == len(metrics(run)) == 4


def test_a_run_without_its_latest_checkpoints_keeps_its_best_weights(run, small_data):
    shutil.rmtree(run / "checkpoints" / "latest")
    before = files_in(run)
    assert train(small_config(), small_data, run)["epochs"] == 2
    with pytest.raises(MindCraftError, match="best weights"):
        train(small_config(epochs=3), small_data, run)
    assert files_in(run) == before


def test_copies_of_a_seed_are_not_seeds(run, tmp_path):
    for seed in range(3):
        shutil.copytree(run, tmp_path / "seeds" / f"seed{seed}")
    with pytest.raises(MindCraftError, match=r"seed1 is a copy of .*seed0"):
        evaluate(tmp_path / "seeds")


def test_outside_scores_are_replaced_only_by_their_own_model_and_then_kept(small_data, tmp_path):
    def score(name, answer, tasks=("status", "knowledge")):
        asked = (line for line in export_questions(small_data) if line["task"] in tasks)
        (tmp_path / name).write_text(json.dumps({line["id"]: answer for line in asked}))
        return json.loads(
            json.dumps(score_predictions(tmp_path / name, small_data, workdir=tmp_path / "scored"))
        )

    first = score("a.json", "YES")
    with pytest.raises(MindCraftError, match=r"holds the scores of a\.json"):
        score("b.json", "NO")
    with pytest.raises(MindCraftError, match="also holds scores for knowledge"):
        score("a.json", "YES", ["status"])
    assert score("a.json", "YES") == first != score("a.json", "NO")
    (aside,) = (tmp_path / "scored" / "evaluation").glob("test.*")
    assert json.loads((aside / "scores.json").read_text())["scores"] == first


@pytest.mark.slow
@pytest.mark.parametrize("folds", [{}, {"folds": 2}], ids=str)
def test_a_smaller_sweep_leaves_the_stored_results(project, small_data, tmp_path, folds):
    root, grid = tmp_path / "sweep", {"grid.learning_rate": "0.1,0.2"}
    project.sweep(small_data, root, seeds=2, **grid, **folds)
    before = files_in(root)
    for smaller in ({"seeds": 1, **grid}, {"seeds": 2, "grid.learning_rate": "0.1"}):
        assert len(project.sweep(small_data, root, **smaller, **folds).settings[0].seeds) == smaller["seeds"]
        assert files_in(root) == before


def test_only_shards_of_one_sweep_run_in_a_folder_at_once(project, small_data, tmp_path):
    root, running = absolute(tmp_path / "sweep"), {"default": with_absolute_paths(project.config(seed=5))}
    with claimed(root, running, Dataset(small_data).fingerprint, None):
        with pytest.raises(MindCraftError, match="Another experiment is running"):
            project.sweep(small_data, root, learning_rate=0.5)
        assert not (root / "default").exists()
        left_by_a_kill = {path: path.read_bytes() for path in root.iterdir()}
        project.sweep(small_data, root)
    shutil.rmtree(root / "default")
    for path, content in left_by_a_kill.items():
        path.write_bytes(content)
    assert project.sweep(small_data, root, learning_rate=0.5).complete
    assert not list(root.glob(".running*"))
