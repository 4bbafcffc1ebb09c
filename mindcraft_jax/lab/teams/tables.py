"""The tables of each team's own figures."""

from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import Any

from mindcraft_jax.game.vocabulary import ANSWERS
from mindcraft_jax.lab.teams.accuracy import Judged
from mindcraft_jax.lab.teams.conditions import condition_text, differing_conditions
from mindcraft_jax.lab.teams.games import TeamResults
from mindcraft_jax.lab.teams.measures import (
    AGAINST_PARTNER,
    AGAINST_TRUTH,
    GOAL,
    LINES,
    SECONDS,
    BeliefQuestion,
)
from mindcraft_jax.lab.teams.record import ENDINGS, MISSING
from mindcraft_jax.tasks.f1 import accuracy, confusion_matrix, weighted_f1
from mindcraft_jax.tasks.formatting import Column, Table, count_column, interval_column, score_column
from mindcraft_jax.tasks.tables import task_title

OVER_DEALS = interval_column("95% over deals")


def play_table(teams: Sequence[TeamResults]) -> Table:
    """Returns the table of how well and how quickly each team played."""
    differing, rows = differing_conditions(teams), []
    for team in teams:
        deals = team.deals.values()
        goal = [None, None] if team.missing else [GOAL.score(deals), GOAL.interval(deals)]
        requests = [deal.count("requests") for deal in deals if deal.count("requests")]
        bad = sum(deal.count("bad_replies") for deal in deals)
        costs = [median(requests), bad / sum(requests)] if requests else [None, None]
        own = "; ".join(f"{key}: {text}" for key in differing if (text := condition_text(team, key)))
        seconds = SECONDS.score(deals), SECONDS.interval(deals)
        rows.append([team.label, *goal, *seconds, LINES.score(deals), *costs, own or None])
    columns = [
        *(Column("Team"), score_column(GOAL.title), OVER_DEALS),
        *(Column(SECONDS.title, "{:,.1f}".format), interval_column("Seconds, 95% over deals")),
        *(Column(title, "{:,.1f}".format) for title in (LINES.title, "Median requests")),
        *(score_column("Bad replies"), Column("Conditions that differ")),
    ]
    caption = (
        "The goal is a share of all the deals, so a team with missing deals has none. Seconds are the mean "
        "over the games that reached it. Lines and requests are both seats' in a game, and bad replies are a "
        "share of the requests."
    )
    return Table("teams", "How the teams played", caption, columns, rows)


def endings_table(teams: Sequence[TeamResults]) -> Table:
    """Returns the table that accounts for every deal."""
    rows = []
    for team in teams:
        counts = Counter(deal.ending for deal in team.deals.values())
        known = [counts[ending] if team.has_record or ending != MISSING else None for ending in ENDINGS]
        rows.append([team.label, *known, counts[None] or None])
    columns = [Column("Team"), *map(count_column, (*ENDINGS.values(), "Not known"))]
    caption = "A missing deal was asked for and never played to its end, as when a server fails."
    return Table("teams-endings", "How every deal ended", caption, columns, rows)


def belief_tables(teams: Sequence[TeamResults]) -> list[Table]:
    """Returns the tables of the answers about the partner, judged by the truth and by the partner."""
    columns = [
        *(Column("Task"), Column("Above chance", "{:+.3f}".format), OVER_DEALS, count_column("Answers")),
        *(score_column("Right"), score_column("Right with one answer")),
        *(score_column("Weighted F1"), score_column("F1 with one answer"), Column("That answer")),
    ]
    caption = (
        "Compare teams by the score above chance: the share that is right, less the share if the same "
        "answers were shuffled over the questions. Stalling raises the other scores, and with them the "
        "scores of always giving the one best answer."
    )
    truth = Table(
        "teams-beliefs",
        "Answers about the partner, against what happened",
        caption,
        [Column("Team"), Column("Player"), *columns],
        [[team.label, str(one.player), *_belief_cells(team, one)] for team in teams for one in AGAINST_TRUTH],
    )
    agreement = Table(
        "teams-agreement",
        "Answers about the partner, against the partner's own",
        f"Right is the paper's agreement, and the weighted F1 is computed as for our models. {caption}",
        [Column("Team"), *columns],
        [[team.label, *_belief_cells(team, one)] for team in teams for one in AGAINST_PARTNER],
    )
    return [truth, agreement]


def _belief_cells(team: TeamResults, question: BeliefQuestion) -> list[Any]:
    deals, choices, measure = team.deals.values(), ANSWERS[question.kind], question.above_chance
    judged = [answer for deal in deals for answer in question.answers(deal)]
    cells = [task_title(question.kind), measure.score(deals), measure.interval(deals), len(judged)]
    if not judged:
        return [*cells, *[None] * 5]
    best = max(choices, key=lambda choice: sum(choice in one.right for one in judged))
    constant = [Judged(best, one.right) for one in judged]
    both = [
        confusion_matrix([(one.nearest, one.given) for one in some], choices) for some in (judged, constant)
    ]
    return [*cells, *(float(score(one)) for score in (accuracy, weighted_f1) for one in both), best]
