"""Games written out by hand, and result folders with made-up predictions, so that nothing is trained."""

import random
from dataclasses import replace

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.config.config import Config
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.experiments.seed_table import SettingResult, SweepResults
from mindcraft_jax.game.types import PLAYERS, Belief, Game, Plan, PlanNode, Report, Utterance
from mindcraft_jax.game.views import make_view
from mindcraft_jax.game.vocabulary import MATERIALS
from mindcraft_jax.reports.model.findings import Entry, Findings
from mindcraft_jax.reports.model.guesses import viewer_parts
from mindcraft_jax.reports.model.report import report_document
from mindcraft_jax.reports.model.side_by_side import side_by_side
from mindcraft_jax.runs.folder import DataRecord, RunFolder, RunRecord
from mindcraft_jax.runs.scores import Evaluation
from mindcraft_jax.tasks.predictions import Prediction, answered_cases
from mindcraft_jax.tasks.registry import answers_of, find_task
from mindcraft_jax.tasks.scores import score

ODD_NAME = '=1+1 </script><b id="planted">$x^$ & 100%_\\end'
ODD_CHAT = (
    "<script>document.title = 'ran'</script>",
    "</script><img id=planted src=x onerror=\"document.title = 'ran'\">",
    "<!--<script>",
    "=1+1",
    "\\input{secret} {{ 7 * 7 }} 🙂",
)
NODES = (
    PlanNode("GOLD_BLOCK", "IRON_AXE", ("RED_WOOL", "BLUE_WOOL")),
    PlanNode("RED_WOOL", "IRON_AXE", ("BLUE_WOOL", "LIME_WOOL")),
    PlanNode("BLUE_WOOL", "IRON_AXE", mine="OAK_PLANKS"),
    PlanNode("LIME_WOOL", "IRON_AXE", mine="BIRCH_PLANKS"),
)


def plan(skills=False, knowledge=False):
    """With disparate knowledge, player 2 does not know how to make red wool."""
    partial = (NODES[0], replace(NODES[1], ingredients=None), *NODES[2:])
    return Plan(NODES, NODES, partial if knowledge else NODES, skills)


def popup(second, own="YES", guess="YES"):
    """Player 1 says `own` of their status, and player 2 guesses `guess`. They agree on the rest."""
    material = MATERIALS[second % len(MATERIALS)]

    def report(player, about, status):
        beliefs = (
            Belief(about, material, status),
            Belief(about, material, "NO"),
            Belief(about, None, "RED_WOOL"),
        )
        return Report(second, player, *beliefs)

    return report(1, "self", own), report(2, "other", guess)


def game(name, *popups, seconds=100, chat=(), **fields):
    """`chat` has the seconds of the utterances."""
    lines = tuple(Utterance(second, 1, f"line at {second}") for second in chat)
    return Game(name, seconds, lines, tuple(report for pair in popups for report in pair), **fields)


def cases(games, config):
    views = [make_view(one, observer, config.protocol) for one in games for observer in PLAYERS]
    return answered_cases(views, config.task)


def guess(case, right):
    """0.7 on the right answer or the next one, and the rest spread evenly."""
    answers = answers_of(case.task)
    chosen = answers[(answers.index(case.answer) + (not right)) % len(answers)]
    chances = {answer: 0.7 if answer == chosen else 0.3 / (len(answers) - 1) for answer in answers}
    return Prediction(**vars(case), probabilities=chances)


def bare_guess(case, right):
    """As `score` stores an answer that came with no probabilities."""
    return Prediction(**vars(case), probabilities={guess(case, right).predicted: 1.0})


def findings_of(games, config=None, right=lambda case: case.step < 60, predict=guess):
    """As `gather` gives them for a run that is `right` on some cases, with nothing on disk."""
    config = config or Config(inputs="D")
    predictions = [predict(case, right(case)) for case in cases(games, config)]
    scores = score([predictions], [(predictions, predictions)])
    entry = Entry("made up", config, [], Evaluation("test", "", "0" * 12, scores, [predictions]))
    return Findings("Run", epath.Path("run"), [entry], None, False, {one.name: one for one in games})


def plan_findings():
    """Moves and missing recipes. Player 2 lacks red wool, which a model sees only after a minute."""

    def predict(case, right):
        if case.task == "move":
            chances = {"Inquiry-Recipe": 0.6, "AnsAff": 0.4, "1:RED_WOOL": 1, "2:IGNORE": 1, "3:IGNORE": 1}
        elif case.task == "partner_missing":
            chances = dict.fromkeys(MATERIALS, 0.1) | {"RED_WOOL": 0.9 if right else 0.2}
        else:
            chances = {"RED_WOOL<BLUE_WOOL": 0.5, f"RED_WOOL<{'LIME' if right else 'GRAY'}_WOOL": 0.4}
            chances = dict.fromkeys(find_task(case.task).possible(case.context), 0.1) | chances
        return Prediction(**vars(case), probabilities=chances)

    labels = (("Inquiry-Recipe", ("RED_WOOL",)), ("Inquiry-Recipe", ("BLUE_WOOL",)), ("AnsAff", ()))
    lines = tuple(Utterance(10 * at, 1, f"line {at}", *label) for at, label in enumerate(labels, 1))
    spare = PlanNode("GRAY_WOOL", "IRON_AXE", mine="OAK_PLANKS")
    plans = plan(knowledge=True)
    one = Game(
        "g", 101, lines, (), Plan(*((*nodes, spare) for nodes in (plans.full, plans.player1, plans.player2)))
    )
    config = Config(task="move,own_missing,partner_missing", inputs="D")
    return findings_of([one], config, lambda case: case.step >= 60, predict)


def page_of(**sides):
    """The report on several findings, each in a folder of the given name."""
    named = [replace(findings, folder=epath.Path(name)) for name, findings in sides.items()]
    return report_document(side_by_side(named), 0)


def viewer_of(findings):
    return viewer_parts(findings, 0)[0]


def staggered_game():
    """Player 1 answers at 0:50 and player 2 at 1:05, and a line is said in between."""
    first, second = popup(50, "YES", "NO")
    return game("staggered", (first, replace(second, second=65)), chat=(10, 58, 80))


def save_scores(folder, data_dir, config, split, skill, seeds=1):
    """`skill` is the chance that a guess is right, or a function from a case to that chance."""
    dataset, rng = Dataset(data_dir), random.Random(0)
    scored = cases(dataset.games(None if split == "crossval" else split), config)
    chance = skill if callable(skill) else lambda case: skill
    predictions = [[guess(case, rng.random() < chance(case)) for case in scored] for _ in range(seeds)]
    scores = score(predictions, [(cases(dataset.games("train"), config), scored)])
    Evaluation(split, str(data_dir), dataset.fingerprint, scores, predictions).save(
        RunFolder(folder).evaluations / split
    )
    return scores


def save_run(folder, data_dir, config, losses=(2.0, 1.0, 0.5)):
    """The record and the log of a run that kept its second epoch."""
    run, dataset = RunFolder(folder), Dataset(data_dir)
    data = DataRecord(str(data_dir), dataset.fingerprint, dataset.official_split, dataset.simulated, [], [])
    run.write_record(RunRecord(config, 0, data, {}))
    lines = [
        {"epoch": epoch, "loss": loss} | {f"validation_f1/{task}": 1 / (1 + loss) for task in config.task}
        for epoch, loss in enumerate(losses, 1)
    ]
    storage.write_json_lines(run.metrics, lines)
    storage.write_json(run.result, {"format_version": 1, "epochs": 2, "steps": 2, "best_epoch": 2})


def save_sweep(folder, data_dir, settings, seeds=2):
    """`settings` has each one's values on the grid, its config, and its skill by split."""
    results = []
    for at, (values, config, skills) in enumerate(settings):
        home = folder / f"setting{at}"
        for seed in range(seeds):
            save_run(home / f"seed{seed}", data_dir, replace(config, seed=seed))
        scores = {name: save_scores(home, data_dir, config, name, one, seeds) for name, one in skills.items()}
        results.append(SettingResult(home.name, values, config, list(range(seeds)), scores))
    dataset = Dataset(data_dir)
    SweepResults(seeds, dataset.official_split, dataset.simulated, results, {}).save(epath.Path(folder))


def part(document, kind, name):
    return next(one for one in document.parts if isinstance(one, kind) and one.name == name)


def records(table):
    return [dict(zip((column.title for column in table.columns), row, strict=True)) for row in table.rows]
