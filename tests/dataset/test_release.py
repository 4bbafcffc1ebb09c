import hashlib
import json
from dataclasses import replace

import pytest

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.builder import build
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.data.release import released_games
from mindcraft_jax.data.release_check import check_release
from mindcraft_jax.evaluation.summary import score_split
from mindcraft_jax.experiments.seed_table import SettingResult, SweepResults
from mindcraft_jax.game.formats.reading import read_games
from mindcraft_jax.game.formats.writing import write_release_game
from mindcraft_jax.game.types import Utterance
from mindcraft_jax.reports.corpus.agreement import human_table
from mindcraft_jax.reports.corpus.overview import overview_parts
from mindcraft_jax.reports.model.findings import gather
from mindcraft_jax.reports.model.score_tables import published_score
from mindcraft_jax.tasks.tables import FAILED_CHECK
from tests.dataset.corpora import game, transcript
from tests.made_up_release import CHAT, release_games
from tests.reports.made_up import save_sweep

GAMES = release_games()


def with_lines(change):
    return lambda one: replace(one, utterances=tuple(change(one.utterances)))


OF_CHAT = {
    "a third of the chat": with_lines(lambda lines: lines[::3]),
    "the last line lost": with_lines(lambda lines: lines[:-1]),
    "players for accounts": lambda one: replace(one, accounts=one.accounts[::-1]),
    "one speaker": with_lines(lambda lines: (replace(line, player=1) for line in lines)),
    "minutes for seconds": with_lines(lambda lines: (replace(one, second=one.second // 60) for one in lines)),
    "an operator's line": with_lines(lambda lines: (*lines, Utterance(-99, 1, "welcome"))),
}
OF_FIGURES = {
    "Share of players with video": lambda one: replace(one, videos={}),
    "Share of games with a plan": lambda one: replace(one, plan=None),
    "Minutes a game": lambda one: replace(one, seconds=one.seconds + 3600),
    "Utterances a game": with_lines(lambda lines: lines * 2),
    "Pairs of reports a game": lambda one: replace(one, reports=one.reports[::2]),
    "Agreement on task": lambda one: replace(
        one, reports=tuple(replace(it, task=replace(it.task, answer="NOT_SURE")) for it in one.reports)
    ),
    "Table 1, shared skills, shared knowledge: games": lambda one: replace(
        one, plan=replace(one.plan, disparate_skills=True)
    ),
}


@pytest.mark.parametrize(
    ("year", "digest"),
    [
        ("2021", "353ad6fc14cf8e598d5e5cb5fd34481953e32440e85a2fbfa84ca74c3ed4c901"),
        ("2023", "fcdb48dc1cbc386faa729ddccbf85575073ddeb7ef4446410b50498731a3b0e6"),
    ],
)
def test_the_built_in_splits_have_the_hashes_of_the_authors_files(year, digest):
    lines = sorted(f"{name} {known.split}" for name, known in released_games(year).items())
    assert hashlib.sha256("\n".join(lines).encode()).hexdigest() == digest


def test_games_with_the_releases_counts_pass_for_their_own_year():
    extended = release_games("2023")
    assert check_release(GAMES, "2021").whole and check_release(extended, "2023").whole
    part, more = check_release(GAMES, "2023"), check_release(extended, "2021")
    assert (part.passed, part.whole, len(part.absent)) == (True, False, 60)
    assert (more.whole, more.other_games) == (True, 60)


@pytest.mark.parametrize("misreading", OF_CHAT)
def test_one_game_with_misread_chat_fails_and_is_named(misreading):
    odd = GAMES[40]
    check = check_release([OF_CHAT[misreading](one) if one is odd else one for one in GAMES], "2021")
    assert (check.passed, [one.game for one in check.misread], check.absent) == (False, [odd.name], [])


@pytest.mark.parametrize("figure", OF_FIGURES)
def test_a_figure_far_from_the_papers_fails_and_is_named(figure):
    check = check_release(map(OF_FIGURES[figure], GAMES), "2021")
    assert not check.passed and not check.misread
    assert any(line.startswith(figure) and line.endswith("FAR OFF") for line in str(check).splitlines())


def test_the_real_transcripts_pass_as_a_part_and_fail_when_misread(mindcraft, real_games):
    done = mindcraft("check", real_games / "games.jsonl", "--release", "2021")
    assert done.code == 0 and "56 of" in done.out and "46 are absent" in done.out
    games = list(read_games(real_games / "games.jsonl"))
    for misreading in OF_CHAT.values():
        assert len(check_release(map(misreading, games), "2021").misread) > 45


def test_check_tells_absent_games_from_misread_ones_and_saves_no_chat(mindcraft, tmp_path):
    right, short, broken = (replace(one, videos={}) for one in GAMES[:3])
    for one in (right, OF_CHAT["the last line lost"](short), broken):
        write_release_game(one, tmp_path / "games" / one.name)
    next((tmp_path / "games" / broken.name).glob("plan*")).write_text(CHAT)
    done = mindcraft("check", tmp_path / "games", "--save", saved := tmp_path / "report.json")
    misread, absent = done.out.split("Misread (2):")[1].split("Absent (99):")
    assert done.code == 2 and "fail" in done.err and "2021" in done.err
    assert short.name in misread and f"{broken.name}: cannot be read" in misread
    assert GAMES[3].name in absent and right.name not in misread + absent
    report = json.loads(saved.read_text())
    assert (report["passed"], report["matching"], len(report["absent"])) == (False, 1, 99)
    assert CHAT not in saved.read_text() and str(tmp_path) not in saved.read_text()

    saved.write_text("mine")
    assert mindcraft("check", tmp_path / "games" / right.name, "--save", saved).code == 2
    assert saved.read_text() == "mine"
    as_json = mindcraft("check", tmp_path / "games" / right.name, "--release", "2021", "--json")
    assert (as_json.code, json.loads(as_json.out)["game"]) == (0, right.name)


def test_other_games_are_not_the_release(mindcraft, tmp_path):
    done = mindcraft("check", transcript(tmp_path, game("mine")), "--release", "2023")
    assert done.code == 2 and "none has its names" in done.err


def test_the_releases_games_get_their_official_splits_unless_told_otherwise(mindcraft, tmp_path, data_dir):
    def splits(*games, words=()):
        done = mindcraft("build", transcript(tmp_path, *games), "--data-dir", data_dir, *words)
        dataset = Dataset(data_dir)
        warned = "not its official split" in done.err
        return {one.name: one.split for one in dataset.games()}, dataset.official_split, warned

    known = released_games()
    old, new = (
        next(one for one in release_games("2023") if (one.collection, known[one.name].split) == wanted)
        for wanted in (("main_logs", "train"), ("new_logs", "validation"))
    )
    assert splits(old) == ({old.name: "train"}, "2021 (1 of 102 games)", False)
    assert splits(old, new) == ({old.name: "train", new.name: "validation"}, "2023 (2 of 162 games)", False)
    assert splits(old, game("mine", None)) == ({old.name: "train", "mine": "test"}, None, True)
    moved = replace(old, split="test")
    assert splits(moved) == ({old.name: "test"}, None, True)
    assert splits(moved, new, words=["--splits", "2021"])[:2] == (
        {old.name: "train"},
        "2021 (1 of 102 games)",
    )


def test_games_that_only_have_the_releases_names_are_not_in_its_split(mindcraft, tmp_path, data_dir):
    games = transcript(tmp_path, *(replace(one, utterances=one.utterances[::3], videos={}) for one in GAMES))
    strict = mindcraft("build", games, "--data-dir", data_dir, "--strict")
    assert strict.code == 2 and "102 of 102" in strict.err and not data_dir.exists()
    summary = str(build(games, data_dir))
    assert "in name only" in summary and "fail" in summary
    assert Dataset(data_dir).official_split is None


def test_a_score_on_games_that_fail_says_so_and_is_not_set_beside_table_2(tmp_path, data_dir):
    config = Config(task="status", inputs="V", protocol="paper")
    tested = next(one for one in GAMES if released_games()[one.name].split == "test")
    for one, fails in ((tested, False), (replace(tested, utterances=()), True)):
        build(transcript(tmp_path, replace(one, videos={})), data_dir)
        save_sweep(folder := tmp_path / str(fails), data_dir, [({}, config, {"test": 1})], seeds=1)
        findings = gather(folder, None, None)
        stored = findings.entries[0]
        fresh = score_split(config, PreparedData(data_dir), "test", stored.predictions)
        assert (FAILED_CHECK in fresh.warnings) == (FAILED_CHECK in stored.evaluation.warnings) == fails
        assert (published_score(stored, "status", "test") is None) == fails
        swept = SweepResults(
            1, None, False, [SettingResult("a", {}, config, [0], {"test": fresh.scores})], {}
        )
        assert ("0.536" in str(swept)) != fails


def test_analyze_says_whether_its_games_are_the_papers():
    def caption(games):
        return overview_parts(games)[0].caption

    assert "not comparable" not in caption(GAMES) and "match" in caption(GAMES)
    for games, cause in (([OF_CHAT["one speaker"](GAMES[0])], "misread"), (GAMES[:1], "absent")):
        assert "not comparable" in caption(games) and cause in caption(games)
    verdicts = [{row[-1] for row in human_table(games).rows} for games in (GAMES, GAMES[:6])]
    assert verdicts == [{"comparable"}, {"not comparable"}]
