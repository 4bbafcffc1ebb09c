"""Scores a cross-validation of the real transcripts on the games that played no part in choosing settings.

Usage: python benchmarks/untuned.py WORKDIR
"""

import json
import sys

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.experiments.cross_validation import assign_folds, baseline_folds
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.runs.scores import CROSSVAL, Evaluation
from mindcraft_jax.tasks.scores import Scores, score


def untuned_scores(folder: RunFolder) -> Scores:
    pooled = Evaluation.load(folder.evaluations / CROSSVAL)
    config, games = Config.from_stored(dict(pooled.source.settings)), Dataset(pooled.data_dir).games()
    untuned = {game.name for game in games if game.split != "train"}
    seeds = [[one for one in seed if one.game in untuned] for seed in pooled.predictions]
    folds = [
        (training, [case for case in scored if case.game in untuned])
        for training, scored in baseline_folds(config, assign_folds(games))
    ]
    return score(seeds, folds)


if __name__ == "__main__":
    print(json.dumps(untuned_scores(RunFolder(sys.argv[1]))))
