"""Reading an answer and its probabilities from a reply."""

import math

import pytest

from mindcraft_jax.game.vocabulary import ANSWERS
from mindcraft_jax.lab.llm.parsing import find_choice
from mindcraft_jax.lab.llm.probabilities import after_reasoning, choice_probabilities
from mindcraft_jax.lab.llm.replies import Reply


def probabilities(task, *steps, text=None):
    """Each step is its tokens' probabilities. The first of them was written."""
    tokens = [(next(iter(step)), {token: math.log(share) for token, share in step.items()}) for step in steps]
    reply = Reply(text or "".join(token for token, _ in tokens), after_reasoning(tokens))
    return choice_probabilities(reply, ANSWERS[task])


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("YES", "YES"),
        (" **Maybe.**\r\n", "MAYBE"),
        ("No, because they never spoke of it.", "NO"),
        ("NO, no one has made it.", "NO"),
        ("Yes\nThey have no doubt.", "YES"),
        ("Yes, they spoke of it. But the answer is: no.", "NO"),
        ("They asked how.\n\n**Answer:** no", "NO"),
        ("**Final answer**:\nMAYBE", "MAYBE"),
        ("Answer: YES (they said so)\n\nThey had no reason to lie.", "YES"),
        ("Answer: NO\nWait, they did.\nAnswer:\nYES", "YES"),
        ("They asked how to make it.\nNo", "NO"),
        ("The answer is NO. Wait, they did at 61 s.\n\nYES", "YES"),
        ('{"answer": "yes"}', "YES"),
        ('{"answer": "NO", "why": "A \\"YES\\" needs proof."}', "NO"),
        ('YES is tempting.\n```json\n{\n  "answer": "NO"\n}\n```', "NO"),
        ('Not YES, so I would say {"answer": "MAYBE"}', "MAYBE"),
        ("They did not say NO. <answer>YES</answer>", "YES"),
        ("NO<|im_end|>", "NO"),
        ("<think>Answer: YES. Hm.</think>\n\nNo", "NO"),
        ("<think>YES</think>YES<think>But</think>NO", "NO"),
        ("<ponder>Answer: YES.</ponder>NO", "NO"),
        ("◁think▷Answer: YES.◁/think▷NO", "NO"),
        ("<|begin_of_thought|>Answer: YES.<|end_of_thought|><|begin_of_solution|>NO", "NO"),
        ("<|channel|>analysis<|message|>Answer: YES.<|end|><|channel|>final<|message|>NO<|return|>", "NO"),
        ("not sure", "NOT_SURE"),
        ("Red wool.", "RED_WOOL"),
        ("`REDSTONE\\_BLOCK`", "REDSTONE_BLOCK"),
        ("So we get $\\boxed{\\text{RED\\_WOOL}}$.", "RED_WOOL"),
    ],
)
def test_an_answer_is_found_as_models_write_it(text, answer):
    found = find_choice(text, ANSWERS["status" if answer in ANSWERS["status"] else "task"])
    assert (found.choice, text[found.start].upper()) == (answer, answer[0])


@pytest.mark.parametrize(
    "text",
    [
        *("", "No idea.", "Not sure", "Nothing", "RED_WOOL", "YES?", "No... they did."),
        *("YES or NO", "NO, MAYBE, YES", "Yes/No", "- NO\n- MAYBE\n- YES", "YES, or maybe not"),
        "They would not have said YES",
        "No-one has made it, so maybe",
        "No, wait, they did make it.",
        "I do not think that the answer is YES.",
        "The answer is no longer clear.",
        "Answer: NO\nWait, they did, so yes.",
        "Answer: YES\nNO",
        "Answer: YES\n\nRejected:\nNO",
        "The answer is YES, if they made it.",
        'I could write {"answer": "NO"} but they did make it.',
        '{"answer": "YES"} or {"answer": "NO"}',
        '{"answer": "YES or NO"}',
        '{"answer": ["YES"]}',
        '{"answer": "YES", "answer": "NO"}',
        "[61 s] Player 1: yes",
        "<think>Answer: YES",
        "[THINK]\nYES",
        "<think>Answer: YES</think>",
        "<|channel|>analysis<|message|>\nYES",
    ],
)
def test_other_replies_are_no_answer(text):
    assert find_choice(text, ANSWERS["status"]) is None


@pytest.mark.parametrize(
    "piece", ["\n", " ", "*", "<", "[", "{", "<think>", "so ", "answer: ", "Answer: NO. "]
)
def test_a_huge_reply_is_read(piece):
    """With quadratic parsing, each of these would take hours."""
    text = piece * (200_000 // len(piece)) + "x</think>" * ("think" in piece) + '\n{"answer": "YES"}'
    assert find_choice(text, ANSWERS["status"]).choice == "YES"


def test_spellings_add_up_and_other_words_do_not_count():
    first = {"Yes": 0.4, " YES": 0.2, "No": 0.1, "MAY": 0.1, "Not": 0.1, "\n": 0.1}
    found = probabilities("status", {"**": 1}, first, {"**": 1})
    assert found == pytest.approx({"YES": 0.75, "NO": 0.125, "MAYBE": 0.125})


def test_answers_that_begin_alike_are_told_apart_by_later_tokens():
    found = probabilities(
        "task", {"RED": 0.8, "GR": 0.2}, {"_": 0.375, "STONE": 0.125, '"': 0.5}, {"WOOL": 1}
    )
    wanted = {"RED_WOOL": 0.6, "REDSTONE_BLOCK": 0.2, "GRAY_WOOL": 0.1, "GREEN_WOOL": 0.1}
    assert found == pytest.approx(dict.fromkeys(ANSWERS["task"], 0) | wanted, abs=1e-5)
    assert all(found.values())


@pytest.mark.parametrize(
    ("step", "maybe"),
    [({"YES": 0.6, "NO": 0.2, "Hm": 0.01}, 0.01 / 0.81), ({"YES": 0.6, "NO": 0.35}, 0.05)],
)
def test_an_unlisted_choice_gets_the_most_that_the_list_allows(step, maybe):
    assert probabilities("status", step)["MAYBE"] == pytest.approx(maybe)


def test_probabilities_are_taken_where_the_answer_stands():
    before = ({"```json\n": 0.6, "YES": 0.4}, {'{"answer': 1})
    after = ({'"}': 1}, {"\n```": 1}, {"<|im_end|>": 1})
    step = {'": "NO': 0.7, '": "YES': 0.2, '": "MAY': 0.1}
    found = probabilities("status", *before, step, *after, text='{"answer": "NO"}')
    assert found == pytest.approx({"NO": 0.7, "YES": 0.2, "MAYBE": 0.1})


@pytest.mark.parametrize(
    "steps",
    [
        [],
        [{"YES": 0.9, "NO": 0.1}],
        [{"NO": 1.0}],
        [{"The answer is": 1}, {" NO": 0.6, " YES": 0.4}],
        [{"token_id:42": 0.6, "token_id:7": 0.4}],
    ],
)
def test_tokens_that_do_not_weigh_the_visible_answer_give_no_probabilities(steps):
    assert probabilities("status", *steps, text="NO") == {}
