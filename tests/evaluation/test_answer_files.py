import json

import pytest

from mindcraft_jax import MindCraftError, build, score_predictions
from mindcraft_jax.evaluation.answer_files import read_answers

CHOICES = ("NO", "MAYBE", "YES")
ROWS = [{"id": "a", "predicted": "YES"}, {"id": "b", "predicted": "NO"}]
BELIEFS = {
    "status": {"about": "self", "material": "RED_WOOL", "answer": "NO"},
    "knowledge": {"about": "other", "material": "OBSIDIAN", "answer": "YES"},
    "task": {"about": "self", "answer": "NOT_SURE"},
}


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8"):
        (path := tmp_path / "answers.txt").write_bytes(text.encode(encoding))
        return {one.values["id"]: one.probabilities("status", CHOICES) for one in read_answers(path)}

    return read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "\n".join(map(json.dumps, ROWS)),
        json.dumps(ROWS, indent=2),
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
        '{"a": "YES", "b": "NO"}',
        '{"a": "YES",\n "b": "NO"}',
        json.dumps({"a": "Yes.", "b": "**No**"}, indent=0),
        json.dumps({"a": {"predicted": " 'yes' "}, "b": {"no": "1"}}, indent=4),
        "id,predicted\r\na,YES\r\nb,NO\r\n",
        'My model;;\n\n"ID";Predicted;note\na;Yes.;"one, two"\n;;\nb; no;\n',
        "sep=\t\nid\tpredicted\na\tYES\nb\tNO",
        ",id,NO,YES,MAYBE,OBSIDIAN\n0,a,0,1,,\n1,b,1,0,0,",
    ],
)
def test_each_form_of_file_gives_the_same_answers(read, text, encoding):
    assert read(text, encoding) == {
        "a": {"NO": 0, "MAYBE": 0, "YES": 1},
        "b": {"NO": 1, "MAYBE": 0, "YES": 0},
    }


@pytest.mark.parametrize(
    "text",
    [
        '{"id": "a", "probabilities": {"Yes.": "0.9", "no": 0.1}}',
        "id;yes;no;maybe\na;0,9;0,1;0",
        "id,yes,no,maybe\na,90%,0.1,",
        "id,predicted,probabilities.YES,probabilities.NO,probabilities.MAYBE\na,YES,0.9,0.1,",
        "id,probabilities\na,\"{'YES': 0.9, 'NO': 0.1}\"",
    ],
)
def test_probabilities_may_be_text(read, text):
    assert read(text)["a"] == pytest.approx({"NO": 0.1, "MAYBE": 0, "YES": 0.9})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": "YES", "a": "NO"}', "the key 'a' is repeated"),
        ('{"a": "Yes, or no"}', "key 'a': 'Yes, or no' is no answer"),
        ('{"id": "a", "predicted": NaN}', "line 1: give `predicted`"),
        ('{"id": "a", "probabilities": [0.1, 0.9]}', "a number for each answer"),
        ('{"id": "a", "probabilities": {"YES": "high"}}', "'high', not a number"),
        ('{"id": "a", "probabilities": {"YES": NaN, "NO": 0.1}}', "YES is None, not a number"),
        ("id,NO,MAYBE\na,0.25,0.1", "no column for the answer YES"),
        ("id,NO,MAYBE,YSE\na,0.25,0.1,0.65", "no column for the answer YES"),
        ("id,answer\na,YES", "line 2: give `predicted`"),
        ("id,yes,no\na,0,9,0,1", "line 2: the row has 5 cells"),
        ("id,predicted,predicted\na,YES,NO", "the column 'predicted' is repeated"),
        ("a,YES\nb,NO", "nor CSV with the columns"),
    ],
)
def test_an_unclear_answer_is_refused(read, text, message):
    with pytest.raises(MindCraftError, match=message):
        read(text)


def test_a_language_models_punctuation_costs_nothing(tmp_path):
    game = {
        "game": "a",
        "split": "train",
        "utterances": [],
        "reports": [{"second": 75, "player": 1} | BELIEFS],
    }
    (tmp_path / "game.jsonl").write_text(json.dumps(game))
    build(tmp_path / "game.jsonl", tmp_path / "data")
    (file := tmp_path / "answers.csv").write_text(
        "game,view,step,task,predicted\na,2,75.0,status,No.\n"
        "a,2,75,knowledge,**Yes**\na,2.0,75,task,Not sure."
    )
    scores = score_predictions(file, tmp_path / "data", split="train")
    assert {task: scores[task]["accuracy"] for task in scores} == dict.fromkeys(BELIEFS, 1)
