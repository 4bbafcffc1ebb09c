"""What a reader has to know before believing a report's numbers."""

from collections import Counter
from collections.abc import Iterator

from mindcraft_jax.reports.corpus.overview import few_games_notes, origin_facts, reader_notes
from mindcraft_jax.reports.model.findings import Findings
from mindcraft_jax.reports.model.score_tables import published_score
from mindcraft_jax.runs.lookup import code_differences
from mindcraft_jax.tasks.tables import SIMULATED_NOTE, baseline_titles, origin_notes, task_title


def facts(findings: Findings) -> Iterator[tuple[str, str]]:
    yield from findings.sides.items() or [("Report on", findings.kind)]
    if len(findings.entries) == 1:
        yield "Model", findings.entries[0].label
    if protocols := sorted({entry.config.protocol for entry in findings.entries if entry.config}):
        yield "Protocol", " and ".join(protocols)
    if findings.evaluation:
        yield "Split", findings.evaluation.split
        yield "Dataset", findings.evaluation.fingerprint[:12]
    yield from origin_facts(findings.scored_games)


def warnings(findings: Findings) -> Iterator[str]:
    """Yields the warnings to show above the scores. One that holds for only some models names them."""
    scored = [entry for entry in findings.entries if entry.evaluation]
    labels: dict[str, list[str]] = {}
    for entry in scored:
        own = [*origin_notes(entry.scores.values())]
        for text in (note for note in own if note != SIMULATED_NOTE):
            labels.setdefault(text, []).append(entry.label)
    for text, some in labels.items():
        yield text if len(some) == len(scored) else f"{text} This holds for {'; '.join(dict.fromkeys(some))}."
    named = Counter(entry.label for entry in scored)
    yield from code_differences(
        {
            one.label if named[one.label] == 1 else f"{one.label} on {'+'.join(one.scores)}": one.evaluation
            for one in scored
            if one.evaluation
        }
    )


def notes(findings: Findings) -> Iterator[str]:
    yield from findings.notes
    if not findings.featured:
        return
    published = [
        entry
        for entry in findings.entries
        if any(published_score(entry, task, findings.split) for task in entry.scores)
    ]
    if not findings.notes and not all(map(findings.comparable, published)):
        yield (
            "The published values are not comparable with these scores: that takes the official 2021 split "
            "and the paper protocol."
        )
    scores = [entry.scores[task] for task, entry in findings.featured.items()]
    yield from few_games_notes(min(task["games"] for task in scores))
    yield from reader_notes(findings.scored_games)
    if findings.kind == "Run" and findings.why_no_games:
        yield "The scores are those stored when the run was last evaluated."
    if findings.is_sweep and len(findings.entries) > 1:
        basis = "validation" if any(entry.validation for entry in findings.entries) else findings.split
        chosen = "; ".join(f"{task_title(task)}: {entry.label}" for task, entry in findings.featured.items())
        bias = "" if basis == "validation" else " Its score is therefore optimistic."
        yield f"Where a task shows one setting, it is the best on {basis} ({chosen}).{bias}"
    if any(entry.config for entry in findings.entries):
        yield "In a model's name, D means that it reads the dialogue, and V that it sees the video."
    if any(task["baselines"].get("human", 0) is None for task in scores):
        yield (
            f"{baseline_titles(scores)['human']} is the score of the other player's answer to the same "
            "popup. It is empty where no popup has both players' answers, and for whether they agree."
        )
