"""A folder's up-to-date scores. JAX is loaded only if a run has to be scored again."""

from etils import epath

from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.evaluation.lookup import stored_evaluation
from mindcraft_jax.evaluation.stored import CROSSVAL, Evaluation
from mindcraft_jax.training.run_folder import RunFolder


def current_evaluation(
    folder: RunFolder, split: str | None, data_dir: epath.PathLike | None = None
) -> Evaluation | None:
    """A run may have trained on since it was last scored, so it is scored afresh if its dataset is there."""
    if folder.holds_a_run() and split != CROSSVAL:
        trained_on = folder.record.dataset
        if data_dir is not None or (trained_on and dataset_if_any(trained_on.path)):
            from mindcraft_jax.evaluation.evaluate import evaluate_run, open_data

            return evaluate_run(folder, split, open_data(folder, data_dir))
    return stored_evaluation(folder, split)


def dataset_if_any(data_dir: str) -> Dataset | None:
    try:
        return Dataset(data_dir)
    except MindCraftError:
        return None
