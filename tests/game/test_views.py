from dataclasses import replace

import numpy as np
import pytest

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.audit import count_dropped
from mindcraft_jax.game.pairing import counterpart, reference_pairs, without_repeats
from mindcraft_jax.game.types import Belief, Game, Report, Utterance, Video
from mindcraft_jax.game.views import make_view, normalise_text


def report(second, player, material="RED_WOOL", answer="YES"):
    about = "self" if player == 1 else "other"
    status, knowledge = Belief(about, material, answer), Belief(about, "OBSIDIAN", "NO")
    return Report(second, player, status, knowledge, Belief(about, None, "NOT_SURE"))


def game(utterances=(), reports=(), **rest):
    return Game("game", 200, tuple(utterances), tuple(reports), **rest)


@pytest.mark.parametrize(
    ("typed", "normalised"),
    [("Got it!", "got it !"), ("a_b 12", "a _ b 1 2"), ("é > a", "é  > a"), ("\x1b[0;33mok\x1b[m", "ok")],
)
def test_text_is_normalised_as_the_authors_do(typed, normalised):
    assert normalise_text(typed) == normalised


@pytest.mark.parametrize(
    ("players", "pairs"),
    [
        ([1], []),
        ([1, 1], []),
        ([2, 1], [(0, 1)]),
        ([1, 1, 2], [(1, 2)]),
        ([1, 2, 2], [(0, 1)]),
        ([1, 1, 1], [(1, 2)]),
        ([1, 2, 2, 1], [(0, 1), (2, 3)]),
        ([1, 2, 2, 2, 2], [(0, 1), (3, 4)]),
    ],
)
def test_the_reference_pairs_reports_in_log_order(players, pairs):
    reports = [report(second, player) for second, player in enumerate(players)]
    assert [(first.second, second.second) for first, second in reference_pairs(reports)] == pairs


def test_reports_about_different_materials_are_no_pair():
    assert reference_pairs([report(0, 1), report(1, 2, "BLUE_WOOL")]) == []


def test_a_repeat_within_30_seconds_counts_once():
    reports = [report(0, 1), report(5, 1, answer="NO"), report(30, 1), report(31, 1)]
    assert [kept.second for kept in without_repeats(reports)] == [0, 5, 31]


def test_a_counterpart_is_the_nearest_answer_to_the_same_popup():
    asked, near = report(100, 1), report(104, 2)
    others = [report(25, 2), report(100, 2, "BLUE_WOOL"), replace(report(100, 1), player=2)]
    assert counterpart(asked, [asked, *others]) is None
    assert counterpart(asked, [asked, *others, report(90, 2), near]) == near


def test_paper_keeps_one_utterance_a_step_and_causal_all_that_precede_the_end():
    lines = [Utterance(-5, 1, "early"), Utterance(3, 2, "a"), Utterance(3, 1, "b"), Utterance(200, 1, "late")]
    assert make_view(game(lines), 1, "paper").utterances == (lines[1],)
    assert make_view(game(lines), 1, "causal").utterances == (Utterance(0, 1, "early"), *lines[1:3])
    assert [count_dropped(game(lines), protocol)["utterances"] for protocol in ("paper", "causal")] == [3, 1]


def test_of_two_pairs_on_one_step_paper_keeps_the_first_and_causal_both():
    reports = [report(70, 1), report(71, 1, "BLUE_WOOL"), report(75, 2), report(75, 2, "BLUE_WOOL")]
    played = game(reports=reports)
    assert [question.partner for question in make_view(played, 1, "paper").questions] == reports[2:3]
    assert [question.step for question in make_view(played, 2, "paper").questions] == [70, 71]
    assert [question.partner for question in make_view(played, 1, "causal").questions] == reports[2:]
    assert count_dropped(played, "paper") == {"utterances": 0, "unpaired_reports": 0, "other_reports": 1}


def test_only_causal_makes_a_target_of_an_unpaired_report():
    played = game(reports=[report(75, 1)])
    assert make_view(played, 2, "paper").questions == make_view(played, 1, "causal").questions == ()
    (question,) = make_view(played, 2, "causal").questions
    assert (question.own.player, question.own.status) == (2, Belief("other", "RED_WOOL", None))


def test_both_paper_views_take_the_later_of_a_same_player_pair_as_the_partners():
    played = game(reports=[report(second, 1) for second in (70, 71, 72)])
    for observer in (1, 2):
        (question,) = make_view(played, observer, "paper").questions
        assert (question.own.second, question.partner.second) == (71, 72)


def test_paper_goes_by_account_and_causal_by_player():
    video = Video.of(np.zeros((1, 96, 96, 3), np.uint8))
    played = game([Utterance(0, 1, "hi")], videos={"player1": video}, accounts=(2, 1))
    paper, causal = make_view(played, 1, "paper"), make_view(played, 1, "causal")
    assert (paper.utterances[0].player, paper.video) == (2, None)
    assert make_view(played, 2, "paper").video is video
    assert (causal.utterances[0].player, causal.video) == (1, video)


def test_an_unknown_protocol_is_refused_with_the_nearest():
    with pytest.raises(MindCraftError, match="Did you mean 'causal'"):
        make_view(game(), 1, "casual")
