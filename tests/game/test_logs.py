import gzip
import re
from dataclasses import replace

import pytest

from mindcraft_jax.game.formats.logs import DAY, clock_text
from mindcraft_jax.game.types import Utterance
from mindcraft_jax.game.views import PROTOCOLS, make_view
from tests.game.folders import clean_game, read_one, read_with_warning, refusal
from tests.game.strategies import TRICKY_CHAT

SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "blank lines": lambda text: "\n \n" + text.replace("\n", "\n\n"),
    "trailing spaces": lambda text: text.replace("\n", " \t\n"),
    "no last line end": str.rstrip,
}
CONSOLE_NOISE = {
    "colour": lambda text: "\x1b[0;33m" + text.replace("\n", "\x1b[m\n\x1b[0;33m"),
    "prompt": lambda text: text.replace("\n", "\n>"),
    "prompt and space": lambda text: text.replace("\n", "\n> "),
    "prompt redrawn": lambda text: text.replace("\n", "\n>\r\x1b[K"),
    "other lines": lambda text: (
        text + "#1 at parse (index.js:10:20)\n[10:27:45] [Timer/WARN]: Can't keep up!\n"
    ),
}
FIRST_JOIN = "[10:20:41] [Server thread/INFO]: sledmcc1["
A_CHAT_LINE = "[10:24:42] [Async Chat Thread - #0/INFO]: []<sledmcc2> ok\n"


def shifted(seconds):
    def shift(match):
        hours, minutes, rest = map(int, match.groups())
        return clock_text(3600 * hours + 60 * minutes + rest + seconds)

    return lambda text: re.sub(r"(\d\d):(\d\d):(\d\d)", shift, text)


@pytest.mark.parametrize("prefix", ["plan", "mcc", "web"])
@pytest.mark.parametrize("form", SAVED_AS)
def test_how_a_file_was_saved_does_not_matter(folder, prefix, form):
    folder.edit(prefix, SAVED_AS[form])
    assert read_one(folder.path) == clean_game()


@pytest.mark.parametrize("prefix", ["mcc", "web"])
@pytest.mark.parametrize("noise", CONSOLE_NOISE)
def test_console_noise_does_not_matter(folder, prefix, noise):
    folder.edit(prefix, CONSOLE_NOISE[noise])
    assert read_one(folder.path) == clean_game()


@pytest.mark.parametrize(
    ("prefix", "old", "new"),
    [
        ("web", "GMT-0400 (Eastern Daylight Time)", "GMT+0200 (heure d\u2019été d\u2019Europe centrale)"),
        ("web", "GMT-0400 (Eastern Daylight Time)", "GMT+0530 (GMT+05:30)"),
        ("web", "GMT-0400 (Eastern Daylight Time)", "GMT+0000 (UTC)"),
        ("web", " now;", " now?;"),
        ("web", "REDSTONE_BLOCK;", "REDSTONE_BLOCK?;"),
        ("web", "ANSWER:MAYBE", "ANSWER:Maybe"),
        ("web", "BLACK_WOOL", "black_wool"),
        ("web", "NOT_SURE", "Not sure"),
        ("plan", "GRAY_WOOL", "Gray_Wool"),
        ("web", " ", "\xa0"),
        ("mcc", "] [", "]\xa0["),
        ("mcc", "THEY ARE", "THEY\xa0ARE"),
        ("mcc", "é", "e\u0301"),
        ("mcc", "[]<", "<"),
        ("mcc", "[]<", "[Not Secure] <"),
        ("mcc", "sledmcc", "Steve_"),
        ("mcc", "sledmcc1", "bob2"),
    ],
)
def test_spellings_read_the_same(folder, prefix, old, new):
    folder.replace(prefix, old, new)
    assert read_one(folder.path) == clean_game()


@pytest.mark.parametrize("midnight", ["10:20:30", "10:20:50", "10:21:30", "10:25:00", "10:27:30"])
def test_a_game_may_run_past_midnight(folder, midnight):
    hours, minutes, seconds = map(int, midnight.split(":"))
    offset = -(3600 * hours + 60 * minutes + seconds)
    folder.edit("mcc", shifted(offset))
    folder.edit("web", shifted(offset))
    assert read_one(folder.path) == replace(clean_game(), start=(clean_game().start + offset) % DAY)


def test_an_operator_may_join_first_and_chat(folder):
    operator = "PLAYER admin HAS JOINED.\n[10:20:30] [Server thread/INFO]: THEY ARE AN OPERATOR.\n"
    folder.replace("mcc", FIRST_JOIN, operator + FIRST_JOIN)
    folder.replace("mcc", A_CHAT_LINE, A_CHAT_LINE.replace("sledmcc2", "admin") + A_CHAT_LINE)
    assert read_one(folder.path) == clean_game()


def test_accounts_follow_the_join_order_even_if_only_one_is_numbered(folder):
    folder.replace("mcc", "sledmcc1", "alice")
    folder.replace("mcc", "sledmcc2", "sledmcc1")
    assert read_one(folder.path) == replace(clean_game(), accounts=(2, 1))


@pytest.mark.parametrize("text", TRICKY_CHAT)
def test_chat_is_only_chat(folder, text):
    folder.replace("mcc", "anyone here?", text)
    folder.replace("mcc", "we need 2 EMERALD_BLOCK", text)
    game, clean = read_one(folder.path), clean_game()
    assert replace(game, utterances=clean.utterances) == clean
    assert [line for line in game.utterances if line.text == text] == [
        Utterance(-10, 1, text),
        Utterance(279, 1, text),
    ]
    for protocol in PROTOCOLS:
        assert len(make_view(game, 1, protocol).utterances) == len(make_view(clean, 1, protocol).utterances)


@pytest.mark.parametrize("typed", ["* sledmcc1 Stopping", "sledmcc1 issued server command: /tell x Stopping"])
def test_a_typed_command_does_not_stop_the_game(folder, typed):
    folder.replace("mcc", A_CHAT_LINE, f"[10:24:42] [Server thread/INFO]: {typed}\n{A_CHAT_LINE}")
    assert read_one(folder.path) == clean_game()


@pytest.mark.parametrize(
    ("prefix", "word", "line"),
    [("mcc", "anyone", 12), ("mcc", "TWO", 16), ("web", "ANSWER", 23), ("plan", "full", 5)],
)
def test_a_stray_byte_is_dropped_with_a_warning(folder, prefix, word, line):
    folder.replace(prefix, word, f"{word[:2]}\udcff{word[2:]}", 1)
    assert read_with_warning(folder.path, folder.file(prefix).name, f"line {line}:") == clean_game()


def test_a_byte_that_ruins_a_report_costs_only_that_report(folder):
    folder.replace("web", "made GRAY_WOOL", "made GRA\udcff_WOOL")
    game = read_one(folder.path)
    assert game.reports == clean_game().reports[:5] + clean_game().reports[6:]
    assert "left out" in game.warnings[-1]


def test_with_no_stop_line_the_game_ends_at_its_last_event(folder):
    folder.edit("mcc", lambda text: text[: text.index("[10:27:43]")])
    game = read_with_warning(folder.path, "mcc_", "no stop line")
    assert game == replace(clean_game(), seconds=clean_game().reports[-1].second + 1)


def test_a_join_whose_time_is_ruined_takes_the_time_before_it(folder):
    folder.replace("mcc", "53] [Server thread/INFO]: THEY", "5\udcff] [Server thread/INFO]: THEY")
    folder.edit("web", lambda _: "App now running")
    game = read_one(folder.path)
    assert (game.start, game.accounts) == (37253, (1, 2))
    assert re.search("line 16: .*no time", game.warnings[-1])


def test_silence_at_the_end_of_a_log_with_no_stop_line_is_no_clash_of_clocks(folder):
    folder.edit("mcc", lambda text: text[: text.index("[10:21:13]")])
    assert read_with_warning(folder.path, "no stop line").reports == clean_game().reports


def test_a_stop_before_the_start_leaves_the_end_to_the_reports(folder):
    folder.replace("mcc", FIRST_JOIN, f"[10:20:30] [Server thread/INFO]: Stopping server\n{FIRST_JOIN}")
    game = read_with_warning(folder.path, "mcc_", "before the second player joins")
    assert game.seconds == game.reports[-1].second + 1


def test_an_empty_web_log_means_no_reports(folder):
    folder.edit("web", lambda _: "")
    game = read_with_warning(folder.path, "web_", "empty")
    assert (game.reports, game.start, game.seconds) == ((), 37253, 410)


def test_of_two_files_that_match_one_pattern_the_original_is_taken(folder):
    original = folder.file("web")
    original.with_stem(f"{original.stem} (1)").write_text("")
    assert read_with_warning(folder.path, f"{original.name}: took this file", "(1).log") == clean_game()


def test_a_task_answer_that_is_no_material_counts_as_not_sure(folder):
    folder.replace("web", "ANSWER:NOT_SURE", "ANSWER:OAK_PLANKS", 1)
    assert read_with_warning(folder.path, "web_", "line 24", "'OAK_PLANKS'") == clean_game()


def test_a_report_with_an_unanswered_question_is_left_out(folder):
    folder.replace("web", "ANSWER:NO;ANSWER:MAYBE", "ANSWER:undefined;ANSWER:MAYBE", 1)
    assert len(read_with_warning(folder.path, "line 24", "'undefined'").reports) == 8


def test_a_reworded_question_is_read_by_its_material(folder):
    folder.replace("web", "Have you created GRAY_WOOL until now", "Did you make GRAY_WOOL yet")
    assert read_with_warning(folder.path, "web_", "'self' wording") == clean_game()


def test_chat_from_a_stranger_is_left_out(folder):
    folder.replace("mcc", A_CHAT_LINE, A_CHAT_LINE.replace("sledmcc2", "eve") + A_CHAT_LINE)
    assert read_with_warning(folder.path, "mcc_", "'eve'") == clean_game()


@pytest.mark.parametrize("hours", [-4, 4])
def test_clocks_that_do_not_overlap_give_a_warning(folder, hours):
    folder.edit("web", shifted(3600 * hours))
    assert len(read_with_warning(folder.path, "mcc_", "web_", "do not overlap").reports) == 9


@pytest.mark.parametrize(("prefix", "what"), [("plan", "plan"), ("mcc", "server log"), ("web", "web log")])
def test_a_missing_file_is_refused(folder, prefix, what):
    folder.file(prefix).unlink()
    assert refusal(folder.path).startswith(f"{folder.path}: the {what} ({prefix}*")


@pytest.mark.parametrize(
    ("prefix", "change", "pattern"),
    [
        ("mcc", lambda _: "\n", "log: .*empty"),
        ("mcc", lambda text: text.replace("THEY ARE PLAYER TWO", ""), "log: .*never starts"),
        ("mcc", lambda _: "version https://git-lfs.github.com/spec/v1\n", "log: .*Git LFS"),
        ("web", lambda text: text[:-60], "log, line 43: .*cut off"),
        ("web", lambda text: text[:-4], "line 43: .*cut off.*'NOT_S'"),
        ("web", lambda text: text + "# [Mon Apr 05 2021 10:2", "line 44: .*cut off"),
        ("web", lambda text: text.replace("GRAY_WOOL\n#", "GRAY_WOOL#"), "line 23: .*runs into"),
        (
            "web",
            lambda text: text.replace("made GRAY_WOOL", "made GREY_WOOL"),
            "line 37: .*'GREY_WOOL'.*'GRAY_WOOL'",
        ),
    ],
)
def test_a_broken_log_is_refused_with_its_line_and_cause(folder, prefix, change, pattern):
    folder.edit(prefix, change)
    error = refusal(folder.path)
    assert error.startswith(f"{folder.path}: {folder.file(prefix).name}")
    assert re.search(pattern, error)


def as_logged(stamp, chat):
    """Rewrites each line's clock and thread as `stamp`, and each speaker as `chat`."""

    def change(text):
        text = re.sub(r"\[\]<(\w+)> ", lambda match: chat.format(match[1]), text)
        return re.sub(
            r"\[(\d\d:\d\d:\d\d)\] \[([^]]*)\]: ", lambda match: stamp.format(*match.groups()), text
        )

    return change


@pytest.mark.parametrize(
    ("stamp", "chat"),
    [
        ("[{} INFO]: ", "[Not Secure] [Member] <{}> "),
        ("[{} INFO]: ", "[G] [Member] {}: "),
        ("[{}] [{}]: ", "§7[§6VIP§7] §f{} §8» §f"),
        ("[{}] [{}]: ", "<§a{}§r> "),
        ("[{}] [{}]: ", "<[Admin] {}> "),
        ("[{}] [{}]: ", "<Admin {}> "),
        ("[{}] [Server thread/INFO] [minecraft/DedicatedServer]: ", "<{}> "),
        ("[05Apr2021 {}.123] [Server thread/INFO] [net.minecraft.server.MinecraftServer/]: ", "<{}> "),
        ("[{}] [Server thread/INFO] (Minecraft) ", "[Not Secure] <{}> "),
        ("[2021-04-05 {}] [{}]: ", "<{}> "),
        ("[2021-04-05T{},123+02:00] [{}]: ", "<{}> "),
        ("2021-04-05 {} [INFO] ", "<{}> "),
        ("2021-04-05T01:02:03.5Z [{}] [{}]: ", "<{}> "),
    ],
)
def test_other_servers_logs_read_the_same(folder, stamp, chat):
    folder.edit("mcc", as_logged(stamp, chat))
    assert read_one(folder.path) == clean_game()


@pytest.mark.parametrize("text", TRICKY_CHAT)
def test_a_plugins_chat_is_only_chat(folder, text):
    folder.replace("mcc", "we need 2 EMERALD_BLOCK", text)
    wanted = read_one(folder.path)
    folder.edit("mcc", as_logged("[{} INFO]: ", "[G] {}: "))
    game = read_one(folder.path)
    assert (game.seconds, len(game.utterances), game.warnings) == (wanted.seconds, len(wanted.utterances), ())


@pytest.mark.parametrize("prefix", ["mcc", "web"])
def test_a_log_may_be_gzipped(folder, prefix):
    plain = folder.file(prefix)
    packed = plain.with_suffix(".log.gz")
    packed.write_bytes(gzip.compress(plain.read_bytes()))
    plain.unlink()
    assert read_one(folder.path) == clean_game()
    packed.write_bytes(packed.read_bytes()[:-20])
    assert f"{packed.name}: cannot be read" in refusal(folder.path)


def with_server_line(folder, message):
    folder.replace("mcc", A_CHAT_LINE, f"[10:24:42] [Server thread/INFO]: {message}\n{A_CHAT_LINE}")
    return folder.path


@pytest.mark.parametrize(
    "message",
    [
        "[MapPlugin] Stopping tile renderer",
        "[Votes] Stopping server",
        "Stopping tile renderer",
        "UUID of player sledmcc1 is 0000",
        "sledmcc1 moved too quickly! 1.0,0.0,9.1",
        "sledmcc2 has made the advancement [Stone Age]",
        "[sledmcc1: Set own game mode to Survival Mode]",
    ],
)
def test_routine_lines_change_nothing(folder, message):
    assert read_one(with_server_line(folder, message)) == clean_game()


@pytest.mark.parametrize("message", ["(Team) sledmcc1 says hello", "[Blocks] sledmcc1: placed RED_WOOL"])
def test_an_unknown_line_that_names_a_player_gives_a_warning(folder, message):
    assert read_with_warning(with_server_line(folder, message), "mcc_", "line ", message) == clean_game()
