"""Finds the evaluation that a folder holds."""

from etils import epath

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.evaluation.results import CROSSVAL, SCORES_FILE, Evaluation
from mindcraft_jax.training.run_folder import RunFolder


def find_evaluation(workdir: epath.PathLike, split: str | None = None) -> Evaluation:
    """Of a run, a cross-validation, one setting of a sweep, or outside predictions.

    A run is scored afresh, since it may have trained on since it was last scored.
    """
    folder = RunFolder(workdir)
    trained_on = folder.record.dataset if folder.holds_a_run() else None
    if trained_on and epath.Path(trained_on.path).exists() and split != CROSSVAL:
        from mindcraft_jax.evaluation.scoring import evaluate_run, open_data

        return evaluate_run(folder, split, open_data(folder, None))
    for name in [split] if split else [CROSSVAL, "test", "validation"]:
        if (folder.evaluations / name / SCORES_FILE).exists():
            return Evaluation.load(folder.evaluations / name)
    raise MindCraftError(
        f"{folder.path} holds no {f'{split} ' if split else ''}scores. Name the folder of a run that has "
        "been evaluated, of a cross-validation, or of one setting of a sweep."
    )
