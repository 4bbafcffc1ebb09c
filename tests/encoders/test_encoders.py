"""Which vectors a name and a pooling stand for."""

import hashlib
import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from mindcraft_jax import Config, TextEncoder, Utterance
from mindcraft_jax.encoders.encoders import cache_key, settled_pooling, warn_of_untrained_pooler
from mindcraft_jax.runs.folder import differences
from mindcraft_jax.runs.migration import upgrade_record
from tests.small import encoder_for, random_game, small_config


class Capitals(TextEncoder):
    width = 1

    def encode(self, texts):
        return np.array([[sum(map(str.isupper, text))] for text in texts], np.float32)


class TypedCapitals(Capitals):
    raw_text = True


@pytest.mark.parametrize(
    ("name", "protocol", "counts"),
    [
        ("Capitals", "causal", [0, 0, 0]),
        ("TypedCapitals", "causal", [1, 2, 3]),
        ("TypedCapitals", "paper", [3]),
    ],
)
def test_an_encoder_may_ask_for_the_chat_as_typed(name, protocol, counts):
    chat = (Utterance(-2, 1, "Yes"), Utterance(3, 1, "YES"), Utterance(-1, 2, "YEs"))
    config = small_config(text_encoder=f"tests.encoders.test_encoders:{name}", protocol=protocol)
    encoder, views = encoder_for(config, [replace(random_game(0), utterances=chat)])
    batch = encoder.encode(views[0]).batch
    assert batch.text[batch.utterance_mask].ravel().tolist() == counts


@pytest.mark.parametrize(
    ("kind", "saved_as", "modules", "pooling", "settled", "told"),
    [
        ("bert", "BertForMaskedLM", False, "auto", "pooler", ""),
        ("bert", "BertForMaskedLM", False, "own", "own", ""),
        ("bert", "BertForMaskedLM", True, "auto", "own", ""),
        ("bert", "BertModel", True, "auto", "own", ""),
        ("bert", "BertModel", True, "pooler", "pooler", "is a sentence encoder"),
        ("bert", "BertModel", False, "auto", "pooler", "may never have been trained"),
        ("bert", "BertModel", False, "pooler", "pooler", ""),
        ("roberta", "RobertaForMaskedLM", False, "auto", "own", ""),
    ],
)
def test_a_models_files_decide_its_pooling(tmp_path, caplog, kind, saved_as, modules, pooling, settled, told):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": kind, "architectures": [saved_as]}))
    if modules:
        (tmp_path / "modules.json").write_text("[]")
    warn_of_untrained_pooler(str(tmp_path), pooling)
    assert settled_pooling(str(tmp_path), pooling) == settled
    assert told in caplog.text if told else not caplog.text


def test_a_run_that_got_a_sentence_encoders_pooler_keeps_it(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"architectures": ["BertForMaskedLM"]}))
    (tmp_path / "modules.json").write_text("[]")
    stored = {"format_version": 1, "config": asdict(Config(text_encoder=str(tmp_path)))}
    upgraded = [upgrade_record(stored | more) for more in ({}, {"pins": {}})]
    assert [one["config"]["text_pooling"] for one in upgraded] == ["pooler", "auto"]


def test_the_first_releases_bert_caches_and_runs_go_on():
    name = Config.text_encoder
    assert cache_key(name, settled_pooling(name, "auto")) == hashlib.sha256(name.encode()).hexdigest()
    old = Config.from_stored({key: value for key, value in asdict(Config()).items() if key != "text_pooling"})
    assert (old.text_pooling, differences(old, Config())) == ("pooler", "")
