import json
from dataclasses import replace

import pytest

from mindcraft_jax import MindCraftError, analyze, write_release_game, write_transcript
from mindcraft_jax.cli._main import main
from tests.game.folders import clean_game, read_one


def in_our_world(*played_by):
    return replace(clean_game(), played_by=played_by, played_in="mindcraft-jax")


@pytest.mark.parametrize(
    ("played_by", "words"),
    [
        (("person", "person"), ["two people"]),
        (("script", "person"), ["simulated", "script (player 1)", "person (player 2)"]),
        (("llm:Qwen3:8b",) * 2, ["simulated", "language model Qwen3:8b", "both seats"]),
        (("person", "agent:my:Bot"), ["simulated", "person (player 1)", "agent my:Bot (player 2)"]),
    ],
)
@pytest.mark.parametrize("command", ["inspect", "check"])
def test_commands_say_who_played_and_where(tmp_path, capsys, command, played_by, words):
    write_release_game(in_our_world(*played_by), tmp_path / "game")
    main([command, str(tmp_path)])
    printed = capsys.readouterr().out
    assert all(word in printed for word in [*words, "not Minecraft"])
    assert ("simulated" in printed) == ("simulated" in words)
    main([command, str(tmp_path), "--json"])
    found = json.loads(capsys.readouterr().out)
    assert (found["played_by"], found["played_in"]) == (list(played_by), "mindcraft-jax")
    assert found["simulated"] == ("simulated" in words)


def test_the_analysis_of_people_in_our_world_is_not_simulated_and_not_minecraft(tmp_path):
    write_transcript([in_our_world("person", "person")], tmp_path / "games.jsonl")
    analysis = analyze(tmp_path / "games.jsonl", tmp_path / "out")
    for text in (str(analysis), analysis.page.read_text()):
        assert "not in Minecraft" in text
        assert "simulated games" not in text.lower()


def transcript(tmp_path, **keys):
    path = tmp_path / "games.jsonl"
    path.write_text(json.dumps({"game": "g", "utterances": [], "reports": [], **keys}))
    return path


def test_a_scripted_seat_makes_a_game_simulated_whatever_its_file_says(tmp_path):
    assert read_one(transcript(tmp_path, simulated=False, played_by=["Person", "Script"])).simulated


@pytest.mark.parametrize(
    "keys", [{"played_by": "script"}, {"played_by": ["script"]}, {"played_by": ["a", "b"]}, {"played_in": 3}]
)
def test_an_unknown_origin_is_refused(tmp_path, keys):
    with pytest.raises(MindCraftError, match=f"line 1, {next(iter(keys))}: "):
        read_one(transcript(tmp_path, **keys))


@pytest.mark.parametrize("write", [lambda game, path: write_transcript([game], path), write_release_game])
@pytest.mark.parametrize("played_by", [("gpt", "gpt"), ("person",), ("llm:", "person"), ("llm:a\nb",) * 2])
def test_an_origin_that_could_not_be_read_is_not_written(tmp_path, write, played_by):
    with pytest.raises(MindCraftError, match="played_by: "):
        write(in_our_world(*played_by), tmp_path / "games")
    assert not list(tmp_path.iterdir())


def test_nor_is_any_other_transcript_that_could_not_be_read(tmp_path):
    game = clean_game()
    with pytest.raises(MindCraftError, match=r"reports\[0\].status.answer"):
        write_transcript([replace(game, reports=(game.reports[0].mirrored(),))], tmp_path / "games.jsonl")
