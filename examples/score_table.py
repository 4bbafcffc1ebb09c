"""Prints the scores of several folders as one Markdown table, with their warnings.

python examples/score_table.py test runs/paper runs/grounded runs/smollm2
"""

import re
import sys

from mindcraft_jax import MindCraftError, compare, evaluate

split, *folders = sys.argv[1:]
try:
    scores = {folder: evaluate(folder, split=split) for folder in folders}
    for other in folders[1:]:
        compare(folders[0], other, split=split)  # refuses scores that are not of the same questions
except MindCraftError as error:
    sys.exit(str(error))
tasks = [task for task in scores[folders[0]] if all(task in one for one in scores.values())]


def text(words: str) -> str:
    """So that Markdown reads no part of a name as a cell's end, a link or HTML."""
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(words.split()))


def cell(task: dict) -> str:
    interval = " ({:.2f} to {:.2f})".format(*task["game_interval"]) if task["game_interval"] else ""
    return f"{task['weighted_f1']:.3f}{interval}"


simulated = any(task["simulated"] for task in scores[folders[0]].values())
rows = [["Simulated games" if simulated else "", *map(text, tasks)], ["---"] * (1 + len(tasks))]
rows += [[text(folder), *(cell(one[task]) for task in tasks)] for folder, one in scores.items()]
print("\n".join(f"| {' | '.join(row)} |" for row in rows))
for folder, one in scores.items():
    warnings = [warning for task in tasks for warning in one[task].get("warnings", ())]
    if any(one[task].get("hindsight") for task in tasks):
        warnings.append("The model had hindsight.")
    for warning in dict.fromkeys(warnings):
        print(f"\n{text(folder)}: {text(warning)}")
