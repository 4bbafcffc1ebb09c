"""Tasks that are predicted at each tenth of a game, such as missing recipes: their scores as it goes on."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import cycle

from matplotlib.figure import Figure

from mindcraft_jax.reports.model.findings import Models
from mindcraft_jax.reports.pages.document import Column, Part, Plot, Table, score_column, task_title
from mindcraft_jax.reports.pages.drawing import GREEN, INK, PAGE_INCHES, RED, model_colours
from mindcraft_jax.tasks.scores import headline
from mindcraft_jax.tasks.tables import key_title, metric_title
from mindcraft_jax.tasks.task import STAGES

Curves = Mapping[str, list[float]]
"""By label, the score at each stage."""


def stage_parts(models: Models) -> Iterator[Part]:
    panels = {}
    for task, entries in models.items():
        if stages := list(entries[0].scores[task].get("curve", {}).values()):
            own = {
                entry.label: [headline(task, stage) for stage in entry.scores[task]["curve"].values()]
                for entry in entries
            }
            baselines = {
                key_title(name): [stage["baselines"][name] for stage in stages]
                for name, value in stages[-1]["baselines"].items()
                if value is not None
            }
            panels[task] = own, baselines
    if not panels:
        return
    title = "Scores by how much of the game was seen"
    caption = (
        "Baselines are dashed, and one that reads no chat is flat. The scores elsewhere are those at 100%."
    )
    yield Plot("stages", title, caption, (PAGE_INCHES, 3.8), partial(_draw, panels=panels))
    rows = [
        [task_title(task), label, *values]
        for task, (own, baselines) in panels.items()
        for label, values in (*own.items(), *baselines.items())
    ]
    columns = [Column("Question"), Column("Model or baseline"), *map(score_column, STAGES)]
    yield Table(
        "stages", "Scores at each tenth", "The numbers behind the figure.", columns, rows, folded=True
    )


def _draw(figure: Figure, panels: Mapping[str, tuple[Curves, Curves]]) -> None:
    for at, (task, (own, baselines)) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), at, title=task_title(task), ylabel=metric_title([task]))
        for (label, values), colour in zip(own.items(), model_colours(), strict=False):
            axes.plot(
                STAGES, values, color=colour, marker="o", markersize=4, linewidth=2, label=label, zorder=3
            )
        for (label, values), colour in zip(baselines.items(), cycle(("grey", GREEN, INK, RED))):
            axes.plot(STAGES, values, color=colour, linestyle="--", linewidth=1.2, label=label)
        axes.update_datalim([(0, 0), (0, 1)])
        axes.set(xlabel="Share of the game seen", xticks=range(0, len(STAGES), 2))
        axes.grid(axis="y")
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=3.5, ncols=2)
