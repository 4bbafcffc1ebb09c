"""Compares every pair of teams, and decides which is better."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from mindcraft_jax.lab.sim.recording import ABANDONED
from mindcraft_jax.lab.teams.conditions import differing_conditions
from mindcraft_jax.lab.teams.games import DealResult, TeamResults
from mindcraft_jax.lab.teams.measures import GOAL, SECONDS, Measure, unless_empty
from mindcraft_jax.lab.teams.record import DEAL_CONDITIONS, MISSING, RECORD_FILE, SEED
from mindcraft_jax.lab.teams.tables import OVER_DEALS
from mindcraft_jax.reports.pages.document import counted
from mindcraft_jax.tasks import statistics
from mindcraft_jax.tasks.formatting import Column, Table, count_column, p_column
from mindcraft_jax.tasks.statistics import CONFIDENCE, Interval

_P = p_column("Adjusted p")


@dataclass(frozen=True)
class Difference:
    """One measure of two teams. Each pair of values is the first team's and the second's."""

    teams: tuple[TeamResults, TeamResults]
    measure: Measure
    paired: bool
    counts: tuple[int, int]
    """The deals that the means are over."""
    means: tuple[float | None, float | None]
    difference: float | None = None
    interval: Interval | None = None
    p_value: float | None = None

    @property
    def beyond_noise(self) -> bool:
        """Whether chance is an unlikely cause."""
        return self.p_value is not None and self.p_value < 1 - CONFIDENCE

    @property
    def unlike_deals(self) -> list[str]:
        """The conditions by which one team's deals may be harder than the other's."""
        return [title for title in differing_conditions(self.teams) if title in DEAL_CONDITIONS]

    @property
    def is_fair(self) -> bool:
        """Whether the teams can be ranked: both are known to be complete, on the same kind of deals."""
        complete = (team.has_record and (self.measure is GOAL or team.has_every_time) for team in self.teams)
        return all(complete) and not self.unlike_deals

    def swapped(self) -> "Difference":
        """Returns the teams and their figures in the other order, so that the better can come first."""
        return replace(self, teams=self.teams[::-1], counts=self.counts[::-1], means=self.means[::-1])


def compare_pairs(teams: Sequence[TeamResults], measures: Sequence[Measure]) -> list[Difference]:
    """Compares each pair of the teams that miss no deal. The p-values are adjusted for their number."""
    pairs = combinations([team for team in teams if not team.missing], 2)
    found = [_compare(later, earlier, measure) for earlier, later in pairs for measure in measures]
    p_values = statistics.adjusted([one.p_value for one in found])
    return [replace(one, p_value=p_value) for one, p_value in zip(found, p_values, strict=True)]


def _compare(first: TeamResults, second: TeamResults, measure: Measure) -> Difference:
    """Pairs the teams by deal if they share most of the deals of the one that played fewer."""
    shared = [(deal, second.deals[key]) for key, deal in first.deals.items() if key in second.deals]
    paired = 2 * len(shared) > min(len(first.deals), len(second.deals))
    sides: list[list[DealResult]] = [list(first.deals.values()), list(second.deals.values())]
    if paired:
        both = [pair for pair in shared if len(measure.tallies(pair)) == 2]
        sides = [[pair[side] for pair in both] for side in (0, 1)]
    ours, theirs = map(measure.tallies, sides)
    means = measure.score(sides[0]), measure.score(sides[1])
    found = Difference((first, second), measure, paired, (len(ours), len(theirs)), means)
    if None in means:
        return found
    test = statistics.paired_difference if paired else statistics.unpaired_difference
    result = test(ours, theirs, measure.metric)
    interval = unless_empty(result["interval"])
    return replace(found, difference=result["difference"], interval=interval, p_value=result["p_value"])


def differences_table(
    name: str, title: str, differences: Sequence[Difference], teams: Sequence[TeamResults], *, folded: bool
) -> Table:
    """Returns a table with a row for each of `differences`. Its caption names the `teams` that it lacks."""
    rows = [
        [
            *(*(team.label for team in one.teams), one.measure.title, one.difference, one.interval),
            _mark(one),
            *(one.p_value, *one.means, *one.counts, "yes" if one.paired else "no"),
        ]
        for one in differences
    ]
    columns = [
        *(Column("Team"), Column("Against"), Column("Measure"), Column("Difference", "{:+,.3f}".format)),
        *(OVER_DEALS, Column("Beyond noise"), _P),
        *(Column("Its mean", "{:,.3f}".format), Column("Other's mean", "{:,.3f}".format)),
        *(count_column("Its deals"), count_column("Other's deals"), Column("Paired")),
    ]
    caption = (
        "A difference is the first mean minus the second. Paired means are over the deals on which both "
        "teams have a value, so those of the seconds are over the deals that both won. A difference is "
        "beyond noise if its permutation test gives p < 0.05, adjusted for the rows of this table. An "
        f"interval needs {statistics.FEWEST_GAMES} deals that do not all give the same result."
    )
    caption += "".join(f" {team.label} is left out." for team in teams if team.missing)
    return Table(name, title, caption, columns, rows, folded=folded)


def _mark(difference: Difference) -> str | None:
    if difference.difference is None:
        return None
    return ("yes" if difference.beyond_noise else "no") if difference.is_fair else "not ranked"


def verdicts(teams: Sequence[TeamResults], differences: Sequence[Difference]) -> list[str]:
    """Says which team of each pair is better, from their `differences` in the goal and in the seconds."""
    goals, times = ([one for one in differences if one.measure is measure] for measure in (GOAL, SECONDS))
    pairs = zip(goals, times, strict=True)
    return [
        *filter(None, map(_why_not_ranked, teams)),
        *(_verdict(goal, time) for goal, time in pairs if all(team.has_record for team in goal.teams)),
    ]


def _why_not_ranked(team: TeamResults) -> str | None:
    if not team.has_record:
        return (
            f"{team.label} is not ranked. Without a {RECORD_FILE}, it is not known which deals it was "
            "asked to play. If `simulate` or `play` wrote its folder, the same command adds that file."
        )
    if not team.missing:
        return None
    missing = counted(team.missing, "missing deal")
    if SEED in team.conditions:
        return f"{team.label} is not ranked. Run its command again to play the {missing}."
    return (
        f"{team.label} is not ranked, because its study's machine went down in {missing}. To count such "
        f'deals as lost, copy its folder, and change "{MISSING}" to "{ABANDONED}" in {RECORD_FILE}.'
    )


def _verdict(goal: Difference, time: Difference) -> str:
    names = " and ".join(team.label for team in goal.teams)
    if not goal.is_fair:
        return f"{names} are not ranked, since their deals differ in: {', '.join(goal.unlike_deals)}."
    decisive = next((one for one in (goal, time) if one.beyond_noise and one.is_fair), None)
    if decisive and (float(decisive.difference or 0) > 0) != (decisive is goal):
        goal, time = goal.swapped(), time.swapped()
    better, worse = (team.label for team in goal.teams)
    wins = [
        f"{round((mean or 0) * count)} of {count}"
        for mean, count in zip(goal.means, goal.counts, strict=True)
    ]
    reached = f"reached the goal in {wins[0]} {'shared ' * goal.paired}deals, against {wins[1]}"
    if goal.beyond_noise:
        verdict = f"{better} is better than {worse}, beyond noise: it {reached}."
    elif not time.is_fair:
        verdict = (
            f"{names} do not differ beyond noise in the goal: {better} {reached}. Their times are not "
            "ranked, since some won games have no truth file."
        )
    elif time.beyond_noise:
        verdict = (
            f"{better} is faster than {worse}, beyond noise: {time.means[0]:.0f} s against "
            f"{time.means[1]:.0f} s when {'both' if time.paired else 'they'} won. It {reached}"
            f"{', a difference within noise' if goal.difference else ''}."
        )
    else:
        verdict = f"{names} do not differ beyond noise: {better} {reached}."
    differing = ", ".join(differing_conditions(goal.teams))
    return f"{verdict} They differ in: {differing}." if differing else verdict
