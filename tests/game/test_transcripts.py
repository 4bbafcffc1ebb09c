import json

import numpy as np
import pytest

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.reading import find_games, read_games
from mindcraft_jax.game.formats.writing import write_npz
from mindcraft_jax.game.types import Belief, Game, Report, Utterance
from tests.game.folders import read_one, read_with_warning, refusal

REPORT = {
    "second": 75,
    "player": 1,
    "status": {"about": "self", "material": "RED_WOOL", "answer": "YES"},
    "knowledge": {"about": "other", "material": "OBSIDIAN", "answer": "NO"},
    "task": {"about": "self", "answer": "NOT_SURE"},
}
LINES = [
    {"second": 3, "player": 2, "text": "Café?", "note": "ignored"},
    {"second": 9, "player": 1, "text": "2"},
]
ENTRY = {"game": "one", "split": "train", "fold": 0, "utterances": LINES, "reports": [REPORT]}
BELIEFS = (
    Belief("self", "RED_WOOL", "YES"),
    Belief("other", "OBSIDIAN", "NO"),
    Belief("self", None, "NOT_SURE"),
)
UTTERANCES = Utterance(3, 2, "Café?"), Utterance(9, 1, "2")
GAME = Game("one", 76, UTTERANCES, (Report(75, 1, *BELIEFS),), split="train", fold=0)


@pytest.fixture
def transcript(tmp_path):
    def write(*entries, encoding="utf-8"):
        lines = [e if isinstance(e, str) else json.dumps(e, ensure_ascii=False) for e in entries]
        path = tmp_path / "games.jsonl"
        path.write_bytes("\r\n\r\n".join(lines).encode(encoding, "surrogateescape"))
        return path

    return write


def with_report(**changes):
    return ENTRY | {"reports": [REPORT | changes]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "entry",
    [
        ENTRY,
        json.dumps([ENTRY]),
        json.dumps([ENTRY], indent=2),
        json.dumps(ENTRY, indent=2),
        ENTRY | {"utterances": LINES[::-1]},
        ENTRY | {"utterances": [LINES[0] | {"text": "Cafe\u0301?"}, LINES[1]]},
        ENTRY | {"utterances": [LINES[0] | {"second": 3.9}, LINES[1] | {"text": 2}]},
        ENTRY | {"fold": "0", "seconds": "75.5", "split": "Training", "plan": None, "videos": None},
        ENTRY | dict.fromkeys(["seconds", "plan", "videos", "simulated", "played_by"], float("nan")),
        ENTRY | {"simulated": 0.0},
        with_report(second="75.2", player="1"),
        with_report(status={"about": "Self", "material": "red wool", "answer": "yes"}),
    ],
)
def test_ordinary_forms_read_the_same(transcript, entry, encoding):
    assert read_one(transcript(entry, encoding=encoding)) == GAME


def test_a_table_tools_numbers_stand_for_true_and_for_no_fold(transcript):
    game = read_one(transcript(ENTRY | {"fold": float("nan"), "simulated": 1.0}))
    assert (game.fold, game.simulated) == (None, True)


def test_events_after_the_games_end_give_a_warning(transcript):
    game = read_with_warning(transcript(ENTRY | {"seconds": 9}), "lasts 9 s", "2 later", "second 75")
    assert (game.seconds, game.reports) == (9, GAME.reports)


def test_fractions_order_the_lines_of_one_second(transcript):
    lines = [LINES[0] | {"second": 3.7}, LINES[1] | {"second": 3.2}]
    assert [line.text for line in read_one(transcript(ENTRY | {"utterances": lines})).utterances] == [
        "2",
        "Café?",
    ]


def test_videos_are_relative_to_the_file_and_count_among_the_sources_files(transcript, tmp_path):
    (tmp_path / "clips").mkdir()
    frames = np.full((76, 96, 96, 3), (1, 2, 3), np.uint8)
    write_npz(frames, tmp_path / "clips" / "a.npz")
    path = transcript(ENTRY | {"videos": {"player2": "clips/a.npz"}})
    np.testing.assert_array_equal(read_one(path).videos["player2"].load(), frames)
    with find_games(path) as corpus:
        assert corpus.sources[0].files == (path, tmp_path / "clips" / "a.npz")


@pytest.mark.parametrize(
    ("entry", "warning"),
    [
        (
            ENTRY | {"videos": {"third": "gone.gif"}},
            "videos.third: gone.gif: cannot be decoded (No such file",
        ),
        (with_report(task={"about": "self", "answer": "lunch"}), "reports[0].task.answer: the task answer"),
        (ENTRY | {"utterances": [LINES[0] | {"move": "Sing"}, LINES[1]]}, "unknown move 'Sing'"),
        (json.dumps(ENTRY).replace("Caf", "Caf\\ud83d"), "surrogate"),
    ],
)
def test_what_is_passed_over_gives_a_warning(transcript, entry, warning):
    assert read_with_warning(transcript(entry), "games.jsonl, line 1", warning) == GAME


@pytest.mark.parametrize(
    ("entry", "key", "word"),
    [
        (json.dumps(ENTRY)[:-20], "", "cut off"),
        ("game,second", "", "not valid JSON"),
        ({"game": "x", "utterances": []}, "", "'reports'"),
        (ENTRY | {"game": ""}, ", game", "name"),
        (ENTRY | {"split": "tset"}, ", split", "'test'"),
        (ENTRY | {"seconds": 0}, ", seconds", "more than 0"),
        (ENTRY | {"seconds": 1e12}, "", "21,600 seconds"),
        (ENTRY | {"videos": {"play1": "a.gif"}}, ", videos", "'player1'"),
        (ENTRY | {"plan": {}}, ", plan", "'materials'"),
        (ENTRY | {"utterances": [LINES[0] | {"text": float("nan")}]}, ", utterances[0].text", "text"),
        (with_report(player=3), ", reports[0].player", "1 or 2"),
        (with_report(second="1:15"), ", reports[0].second", "'1:15'"),
        (with_report(second=float("nan")), ", reports[0].second", "number"),
        (
            with_report(status=REPORT["status"] | {"material": "RED_WOL"}),
            ", reports[0].status.material",
            "'RED_WOOL'",
        ),
    ],
)
def test_a_bad_line_fails_alone_with_its_number_and_cause(transcript, entry, key, word):
    path = transcript(ENTRY | {"game": "before"}, entry, ENTRY | {"game": "after"})
    with find_games(path) as corpus:
        before, bad, after = corpus.sources
        assert (before.read().name, after.read().name) == ("before", "after")
        with pytest.raises(MindCraftError) as raised:
            bad.read()
    where, _, cause = str(raised.value).partition(": ")
    assert where == f"{path}, line 3{key}" and word in cause


def test_two_games_with_one_name_are_both_refused(transcript):
    path = transcript(ENTRY, ENTRY | {"split": "test"})
    with find_games(path) as corpus:
        for source, other in zip(corpus.sources, (3, 1), strict=True):
            with pytest.raises(MindCraftError, match=f"'one'.*line {other}"):
                source.read()


def test_games_are_read_only_when_asked_for(transcript):
    games = read_games(transcript(ENTRY, "broken"))
    assert next(games) == GAME
    with pytest.raises(MindCraftError):
        next(games)


def test_a_file_of_another_kind_gets_one_message(transcript):
    with find_games(transcript("game,second", "one,3")) as corpus:
        (source,) = corpus.sources
        with pytest.raises(MindCraftError, match="is no transcript"):
            source.read()


def test_an_empty_transcript_is_refused(transcript):
    assert "no games found" in refusal(transcript(""))


@pytest.mark.parametrize(
    ("extra", "limit"),
    [
        (json.dumps("x" * 2**20), "characters a line"),
        ("[" * 40 + "]" * 40, "levels of JSON nesting"),
        ('0, "seconds": 30000', "seconds a game"),
    ],
    ids=["line", "depth", "length"],
)
def test_the_limit_scale_admits_what_a_limit_refuses(transcript, extra, limit):
    path = transcript(json.dumps(ENTRY)[:-1] + f', "extra": {extra}}}')
    message = refusal(path)
    assert limit in message and "--limit-scale" in message
    assert read_one(path, limit_scale=2).reports == GAME.reports


def test_bottomless_nesting_is_refused(transcript):
    assert "nested too deeply" in refusal(transcript("[" * 100_000))
