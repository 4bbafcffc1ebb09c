import json
import shutil

import pytest

from mindcraft_jax import MindCraftError, ReadOptions, read_games
from mindcraft_jax.game.formats.textfiles import TextFile, parse_json
from tests.game.folders import CHATTY, LFS_POINTER, refusal
from tests.paths import SAMPLES

SHORT = ["a", "{}", "a: 1", "Café?", "name: é\n", "don\u2019t", "5 € \u2013 über", "+AGE- ~{ab~}", "§ahi§r"]
UNICODE_ONLY = ["", "é", "😀", "你好", "\x1b[0;33mhé\x1b[m\n" * 20, "aé" + "\0" * 512, "a b\n" * 99_999 + "é"]


def saved(tmp_path, content):
    (path := tmp_path / "file").write_bytes(content)
    return TextFile(path, "file")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_reads_exactly_however_short_the_file(tmp_path, encoding):
    for text in SHORT + UNICODE_ONLY:
        file = saved(tmp_path, text.encode(encoding))
        assert (file.text, file.warnings) == (text, [])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Café?", "cp1252"), ("研究への参加に同意します。", "cp932"), ("Zgadzam się na udział.", "cp1250")],
)
def test_another_encoding_is_refused_and_never_guessed(tmp_path, text, encoding):
    with pytest.raises(MindCraftError, match=r"file, line 2: .*UTF-8"):
        saved(tmp_path, f"first\r\n{text}".encode(encoding))


def test_a_log_that_a_crash_filled_with_nuls_gives_the_same_game(tmp_path):
    whole = next(SAMPLES.glob("main_logs/*102000"))
    crashed = shutil.copytree(whole, tmp_path / "main_logs" / whole.name)
    with next(crashed.glob("mcc*")).open("ab") as log:
        log.write(bytes(512))
    assert list(read_games(crashed, ReadOptions(video=False))) == list(
        read_games(whole, ReadOptions(video=False))
    )


@pytest.mark.parametrize("name", ["main_logs.zip", "games.json", "games.jsonl"])
def test_games_that_git_lfs_has_not_fetched_are_named(tmp_path, name):
    (tmp_path / name).write_bytes(LFS_POINTER)
    for given in (tmp_path, tmp_path / name):
        message = refusal(given)
        assert name in message and "git lfs pull" in message


def test_a_gzipped_log_that_git_lfs_has_not_fetched_is_named(tmp_path):
    game = shutil.copytree(CHATTY, tmp_path / CHATTY.name)
    log = next(game.glob("mcc*"))
    log.rename(f"{log}.gz").write_bytes(LFS_POINTER)
    message = refusal(game, video=False)
    assert f"{log.name}.gz" in message and "git lfs pull" in message


@pytest.mark.parametrize("indent", [None, 2])
def test_json_that_ends_early_is_called_cut_off(indent):
    text = json.dumps({"a": [True, None, -1.5e-9, "é}"], "b": {}}, indent=indent)
    for end in range(1, len(text)):
        with pytest.raises(MindCraftError, match="cut off"):
            parse_json(text[:end], "file")


@pytest.mark.parametrize("text", ['{"a": 1},', '{"a": 1} done', '{"a": 1}{"a": 2}', "{'a': 1}", "[1,]\n```"])
def test_whole_json_is_never_called_cut_off(text):
    with pytest.raises(MindCraftError, match="not valid JSON"):
        parse_json(text, "file")
