import json

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from mindcraft_jax.encoders import bert
from mindcraft_jax.encoders.encoders import load_text_encoder
from mindcraft_jax.errors import MindCraftError
from tests.encoders.tiny_bert import SHORT, TEXTS, change_config


def change_weights(folder, change):
    path = folder / "model.safetensors"
    save_file(change({key: value.copy() for key, value in load_file(path).items()}), path)


def test_each_text_gets_one_float32_vector(tiny):
    vectors = tiny.encode(TEXTS[:3])
    assert (vectors.shape, vectors.dtype, tiny.width) == ((3, 128), np.float32, 128)


@pytest.mark.parametrize(
    "rename",
    [
        lambda key: key.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"),
        lambda key: key.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias"),
        lambda key: key.removeprefix("bert."),
    ],
    ids=["gamma and beta", "weight and bias", "no prefix"],
)
def test_every_spelling_of_the_keys_loads(tiny, folder, rename):
    change_weights(folder, lambda weights: {rename(key): value for key, value in weights.items()})
    np.testing.assert_array_equal(load_text_encoder(str(folder)).encode(SHORT), tiny.encode(SHORT))


def test_sharded_weights_load_and_a_missing_shard_is_named(tiny, folder):
    weights = load_file(folder / "model.safetensors")
    places = {key: f"model-{at % 2}.safetensors" for at, key in enumerate(weights)}
    for shard in set(places.values()):
        save_file({key: weights[key] for key in weights if places[key] == shard}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    (folder / "model.safetensors").unlink()
    np.testing.assert_array_equal(load_text_encoder(str(folder)).encode(SHORT), tiny.encode(SHORT))
    (folder / "model-1.safetensors").unlink()
    with pytest.raises(MindCraftError, match=r"model-1\.safetensors"):
        load_text_encoder(str(folder))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_precision_weights_load(tiny, folder, dtype):
    change_weights(folder, lambda weights: {key: value.astype(dtype) for key, value in weights.items()})
    np.testing.assert_allclose(load_text_encoder(str(folder)).encode(SHORT), tiny.encode(SHORT), atol=0.1)


def test_a_cased_tokenizer_keeps_case(tiny, folder):
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    np.testing.assert_array_equal(*tiny.encode(["Wool", "wool"]))
    assert not np.allclose(*load_text_encoder(str(folder)).encode(["Wool", "wool"]))


def test_a_vector_does_not_depend_on_the_other_texts(tiny):
    crowded = tiny.encode([f"block {number}" for number in range(100)] + TEXTS[:3])
    np.testing.assert_array_equal(crowded[100:], tiny.encode(TEXTS[:3]))
    np.testing.assert_allclose(tiny.encode(["ok"])[0], crowded[101], atol=1e-5)


def test_texts_of_every_length_need_few_shapes(tiny, monkeypatch):
    shapes = set()

    def record(model, tokens, mask):
        shapes.add(tokens.shape)
        return np.zeros((len(tokens), 128))

    monkeypatch.setattr(bert, "_pooled", record)
    tiny.encode(["a " * count for count in range(0, 600, 3)])
    assert len(shapes) == 7


def test_no_texts_and_half_an_emoji_are_fine(tiny):
    assert tiny.encode([]).shape == (0, 128)
    np.testing.assert_array_equal(*tiny.encode(["ok \ud83d", "ok"]))


def without(word):
    return lambda folder: change_weights(
        folder, lambda weights: {key: value for key, value in weights.items() if word not in key}
    )


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: change_config(folder, model_type="roberta"), "'roberta' model, not a BERT"),
        (lambda folder: change_config(folder, is_decoder=True), "only a BERT encoder"),
        (lambda folder: change_config(folder, hidden_act="mish"), "activation 'mish'"),
        (lambda folder: change_config(folder, intermediate_size=64), "does not match config.json"),
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: (folder / "config.json").write_text("{"), "not valid JSON"),
        (lambda folder: (folder / "model.safetensors").unlink(), "no model.safetensors"),
        (lambda folder: (folder / "model.safetensors").write_text("version 1"), "damaged"),
        (lambda folder: (folder / "vocab.txt").unlink(), "vocab.txt"),
        (without("pooler"), "without its pooler"),
        (without("layer.1."), "lack encoder.layer.1"),
    ],
)
def test_a_model_that_cannot_be_used_says_why(folder, spoil, cause):
    spoil(folder)
    with pytest.raises(MindCraftError, match=cause):
        load_text_encoder(str(folder), "pooler")


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(MindCraftError, match=r"absent.*no such folder"):
        load_text_encoder(str(tmp_path / "absent"))


def test_a_model_that_the_hub_cannot_give_is_named(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(MindCraftError, match=r"nobody/nothing.*Check the name"):
        load_text_encoder("nobody/nothing")


@pytest.mark.parametrize("absent", ["model.safetensors", "vocab.txt", "config.json"])
def test_a_partly_cached_model_is_completed(tiny, folder, monkeypatch, absent):
    wanted, on_the_hub = tiny.encode(SHORT), (folder / absent).rename(folder / "elsewhere")

    def download(name, filename, revision=None):
        if filename == absent and on_the_hub.exists():
            on_the_hub.rename(folder / absent)
        return str(folder / filename)

    def cached(name, filename):
        return str(folder / filename) if (folder / filename).exists() else None

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", cached)
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda name: ["config.json", absent])
    np.testing.assert_array_equal(load_text_encoder("somebody/bert", "pooler").encode(SHORT), wanted)
