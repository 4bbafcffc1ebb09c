"""A corpus in numbers, as in section 3.4 of the paper."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from statistics import fmean, median

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mindcraft_jax.data.release import release_of
from mindcraft_jax.data.release_check import are_the_papers, check_release
from mindcraft_jax.game.formats.origin import describe_team
from mindcraft_jax.game.pairing import without_repeats
from mindcraft_jax.game.types import MINECRAFT, OUR_WORLD, Game, Plan
from mindcraft_jax.game.vocabulary import ANSWERS, KINDS, answer_class
from mindcraft_jax.reports.corpus.agreement import answer_pairs
from mindcraft_jax.reports.pages.document import Panel, Part, Plot, counted
from mindcraft_jax.reports.pages.drawing import BLUE
from mindcraft_jax.tasks.formatting import Column, Table, count_column, score_column
from mindcraft_jax.tasks.tables import task_title

_COMMONEST = 20
_FEW_GAMES = 10
_MEASURES: dict[str, Callable[[Game], float | None]] = {
    "Minutes": lambda game: game.seconds / 60,
    "Utterances": lambda game: len(game.utterances),
    "Reports": lambda game: len(without_repeats(game.reports)),
    "Pairs of reports": lambda game: len(answer_pairs(game, "status")),
    "Materials": lambda game: len(game.plan.full) if game.plan else None,
    "Steps to the goal": lambda game: steps_to_goal(game.plan) if game.plan else None,
}
_PUBLISHED = {
    "Minutes": "mean 7.4, 1.4 to 27.4, total 738.6",
    "Utterances": "mean 20.5, total 2,091",
    "Pairs of reports": "mean 4",
    "Materials": "5 to 10",
    "Steps to the goal": "7 to 11",
}


def steps_to_goal(plan: Plan) -> int | None:
    """Counts the minings and combinings that make the goal, or gives None if no recipe gets there.

    Combining uses up both blocks.
    """
    steps = {node.material: 1 for node in plan.full if node.mine}
    for _ in plan.full:
        for node in plan.full:
            if node.ingredients and all(name in steps for name in node.ingredients):
                steps.setdefault(node.material, 1 + sum(steps[name] for name in node.ingredients))
    return steps.get(plan.full[0].material)


def overview_parts(games: Sequence[Game]) -> list[Part]:
    by_game = [[measure(game) for measure in _MEASURES.values()] for game in games]
    known = {
        name: [value for value in values if value is not None]
        for name, values in zip(_MEASURES, zip(*by_game, strict=True), strict=True)
    }
    return [
        _summary(known, games),
        Plot(
            "games",
            "How games vary",
            "Histograms over games.",
            [
                Panel(name, partial(_draw, name, known[name]), [1.0])
                for name in ("Minutes", "Utterances", "Reports")
            ],
        ),
        Table(
            "games",
            "Each game",
            "A report is one player's answers to one popup. Materials and steps come from plans.",
            [Column("Game"), *(Column(name, _short) for name in _MEASURES)],
            [[game.name, *values] for game, values in zip(games, by_game, strict=True)],
            folded=True,
        ),
        *(table for table in (_answers(games), _commonest_lines(games)) if table.rows),
    ]


def origin_facts(games: Sequence[Game]) -> Iterator[tuple[str, str]]:
    """Says who played, and in which world, if any game has a record of that."""
    teams = (describe_team(game.played_by) if game.played_by else "not recorded" for game in games)
    worlds = {MINECRAFT: "Minecraft", OUR_WORLD: "This project's world", None: "Not recorded"}
    facts = {
        "Played by": Counter(team[0].upper() + team[1:] for team in teams),
        "Played in": Counter(worlds[game.played_in] for game in games),
    }
    for title, counts in facts.items():
        if counts.keys() - {"Not recorded"}:
            yield title, "; ".join(f"{who} ({counted(count, 'game')})" for who, count in counts.most_common())


def few_games_notes(games: int) -> Iterator[str]:
    if games < _FEW_GAMES:
        yield f"With only {counted(games, 'game')}, the true uncertainty is wider than the intervals show."


def reader_notes(games: Sequence[Game]) -> Iterator[str]:
    if warned := sum(bool(game.warnings) for game in games):
        yield f"The readers warned of {counted(warned, 'game')}: see the table under the game viewer."


def reader_warnings(name: str, games: Sequence[Game]) -> Iterator[Table]:
    if rows := [[game.name, warning] for game in games for warning in game.warnings]:
        caption = "What had to be tolerated, repaired or left out when these games were read."
        yield Table(
            name,
            "The readers' warnings",
            caption,
            [Column("Game"), Column("Warning")],
            rows,
            folded=True,
        )


def _short(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.1f}"


def _summary(known: Mapping[str, Sequence[float]], games: Sequence[Game]) -> Table:
    summaries = (fmean, lambda values: float(median(values)), min, max, sum)
    rows = [
        [name, len(values), *(one(values) if values else None for one in summaries), _PUBLISHED.get(name)]
        for name, values in known.items()
    ]
    columns = [Column(title, _short) for title in ("Games", "Mean", "Median", "Min", "Max", "Total")]
    caption = (
        "A report is one player's answers to one popup. Materials and steps come from plans. The last column "
        f"is from Bara et al. (2021). {_beside_the_paper(games)}"
    )
    return Table(
        "corpus", "The corpus", caption, [Column("In a game"), *columns, Column("The paper's games")], rows
    )


def _beside_the_paper(games: Sequence[Game]) -> str:
    if not (year := release_of(game.name for game in games)):
        return "It is not comparable, since these are other games."
    verdict = check_release(games, year, with_video=False).verdict
    return verdict if are_the_papers(games) else f"It is not comparable with these. {verdict}"


def _answers(games: Sequence[Game]) -> Table:
    reports = [report for game in games for report in without_repeats(game.reports)]
    rows = []
    for kind in KINDS:
        for about in ("self", "other"):
            beliefs = (report.belief(kind) for report in reports if report.belief(kind).about == about)
            counts = Counter(answer_class(kind, one.answer) for one in beliefs if one.answer is not None)
            rows += [
                [task_title(kind), about, ANSWERS[kind][at], count, count / counts.total()]
                for at, count in counts.most_common()
            ]
    columns = [*map(Column, ("Task", "Wording", "Answer")), count_column("Count"), score_column("Share")]
    caption = "With self, players were asked about themselves; with other, about their partner."
    return Table("answers", "What players answered", caption, columns, rows, folded=True)


def _commonest_lines(games: Sequence[Game]) -> Table:
    counts = Counter(line.text for game in games for line in game.utterances)
    columns = [Column("Utterance"), count_column("Count")]
    return Table(
        "chat",
        "The commonest utterances",
        "Lines are counted exactly as they were typed.",
        columns,
        counts.most_common(_COMMONEST),
        folded=True,
    )


def _draw(name: str, values: Sequence[float], axes: Axes) -> None:
    edges = MaxNLocator(16, integer=True).tick_values(0, max(values) + 1)
    axes.hist(values, edges, color=BLUE, edgecolor="white", linewidth=0.5)
    axes.set(xlabel=f"{name} in a game", ylabel="Games")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, integer=True))
    axes.grid(axis="y")
