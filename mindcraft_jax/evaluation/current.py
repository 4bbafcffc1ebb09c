"""A folder's up-to-date scores."""

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.evaluation.evaluate import evaluate_run, open_data
from mindcraft_jax.evaluation.lookup import data_if_any, stored_evaluation
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.runs.scores import CROSSVAL, Evaluation, stored_facts


def current_evaluation(
    folder: RunFolder, split: str | None, data_dir: epath.PathLike | None = None
) -> Evaluation | None:
    """A run may have trained on since it was last scored, so it is scored afresh if its dataset is there."""
    if not folder.holds_a_run() or split == CROSSVAL:
        return stored_evaluation(folder, split, data_dir)
    if data_dir is not None:
        return evaluate_run(folder, split, open_data(folder, data_dir))
    if (trained_on := folder.record.dataset) and data_if_any(trained_on.path):
        evaluation: Evaluation | None = evaluate_run(folder, split, open_data(folder, None))
    else:
        evaluation = stored_evaluation(folder, split)
    return evaluation and evaluation.warned(_other_datasets(folder, evaluation))


def _other_datasets(folder: RunFolder, shown: Evaluation) -> list[str]:
    places = (
        place for place in storage.children(folder.evaluations) if place.name.startswith(f"{shown.split}-")
    )
    others = {
        facts["data_dir"]
        for facts in map(stored_facts, places)
        if facts and facts["fingerprint"] != shown.fingerprint
    }
    return [
        f"These scores are on {shown.data_dir}. The run was also scored on {other}: see --data-dir."
        for other in sorted(others)
    ]
