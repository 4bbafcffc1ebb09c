"""Encoders that run in their own libraries: their vectors, and runs that use them."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest

from mindcraft_jax import (
    Dataset,
    LiveObserver,
    MindCraftError,
    Utterance,
    Video,
    batches,
    build,
    evaluate,
    make_view,
    predict,
    train,
    write_transcript,
)
from mindcraft_jax.data import dataset
from mindcraft_jax.encoders import pytorch
from mindcraft_jax.encoders.cache import text_vectors
from mindcraft_jax.encoders.encoders import load_text_encoder
from mindcraft_jax.encoders.vision import FrameCache
from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.runs.folder import RunFolder, differences
from tests.small import random_game, small_config

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.slow

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["", "Don't mine the BLUE wool!", "don't mine the blue wool!", "café 好 🙂"]
FRAMES = np.random.default_rng(0).integers(0, 256, (3, 96, 96, 3), np.uint8)
TOWER = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
IMAGE_TOWER = TOWER | {"image_size": 32, "patch_size": 16}


def mean_of_tokens(name, text):
    from transformers import AutoModel, AutoTokenizer

    tokens = AutoTokenizer.from_pretrained(name)(text, return_tensors="pt")
    with torch.no_grad():
        return AutoModel.from_pretrained(name)(**tokens).last_hidden_state[0].mean(0).numpy()


def save_image_model(folder, kind):
    """A tiny model with random weights, and what it should give for pixels."""
    import transformers as hf

    torch.manual_seed(0)
    if kind == "vit":  # saved with no pooler, as the published ones are
        model = hf.ViTForImageClassification(hf.ViTConfig(**IMAGE_TOWER))
    elif kind == "clip":
        model = hf.CLIPModel(hf.CLIPConfig(text_config=TOWER, vision_config=IMAGE_TOWER, projection_dim=8))
    else:
        model = hf.ResNetModel(hf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 12], depths=[1, 1]))
    wanted = {
        "vit": lambda pixels: model.vit(pixels).last_hidden_state[:, 0],
        "clip": lambda pixels: model.visual_projection(model.vision_model(pixels).pooler_output),
        "resnet": lambda pixels: model(pixels).last_hidden_state.mean((2, 3)),
    }[kind]
    processor = hf.ViTImageProcessorPil(size={"height": 32, "width": 32})
    for part in (model.eval(), processor):
        part.save_pretrained(folder)
    return lambda frames: wanted(processor(list(frames), return_tensors="pt").pixel_values).detach().numpy()


@pytest.fixture(scope="module")
def vit(tmp_path_factory):
    save_image_model(folder := tmp_path_factory.mktemp("vit"), "vit")
    return str(folder)


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    folder, chat = tmp_path_factory.mktemp("filmed"), tuple(Utterance(5, 1, text) for text in TEXTS[1:])
    splits = enumerate(["train", "test"])
    games = [replace(random_game(at, video=True, split=split), utterances=chat) for at, split in splits]
    write_transcript(games, folder / "games.jsonl")
    build(folder / "games.jsonl", folder / "data")
    return folder / "data"


@pytest.fixture(scope="module")
def run(vit, filmed, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("run")
    train(small_config(inputs="D+V", text_encoder=MINILM, frame_encoder=vit, epochs=1), filmed, workdir)
    return workdir


def test_a_sentence_encoder_gives_its_own_embeddings_whatever_the_pooler_left_in_the_cache(tmp_path):
    pooled = text_vectors(MINILM, TEXTS[1:2], tmp_path, "pooler")[TEXTS[1]]
    own, wanted = text_vectors(MINILM, [*TEXTS, "\ud83d"], tmp_path), mean_of_tokens(MINILM, TEXTS[1])
    np.testing.assert_allclose(own[TEXTS[1]], wanted / np.linalg.norm(wanted), atol=1e-5)
    assert not np.allclose(own[TEXTS[1]], pooled, atol=0.01)


def test_another_kind_of_model_gives_the_mean_of_its_tokens_for_the_text_as_typed(tmp_path):
    import transformers as hf

    tokenizer = hf.AutoTokenizer.from_pretrained("FacebookAI/roberta-base")
    for part in (hf.RobertaForMaskedLM(hf.RobertaConfig(**TOWER)), tokenizer):
        part.save_pretrained(tmp_path)
    vectors = text_vectors(str(tmp_path), TEXTS, None)
    for text in TEXTS:
        np.testing.assert_allclose(vectors[text], mean_of_tokens(tmp_path, text), atol=1e-5)
    assert not np.allclose(vectors[TEXTS[1]], vectors[TEXTS[2]])


@pytest.mark.parametrize("layout", ["with a head", "old"])
def test_a_sentence_encoders_folder_gives_its_own_embeddings_in_any_layout(tmp_path, layout):
    from sentence_transformers import SentenceTransformer

    (model := SentenceTransformer(MINILM)).save(str(tmp_path))
    config = json.loads((tmp_path / "config.json").read_text()) | {"architectures": ["BertForMaskedLM"]}
    if layout == "old":
        modules = json.loads((tmp_path / "modules.json").read_text())
        files = [
            path for path in tmp_path.iterdir() if path.is_file() and "sentence_transformers" not in path.name
        ]
        (inner := tmp_path / "0_Transformer").mkdir()
        for path in files:
            path.rename(inner / path.name)
        modules[0]["path"], config = inner.name, {"__version__": "0.3.9"}
        (tmp_path / "modules.json").write_text(json.dumps(modules))
    (tmp_path / "config.json").write_text(json.dumps(config))
    vectors = text_vectors(str(tmp_path), TEXTS, None)
    np.testing.assert_allclose(vectors[TEXTS[1]], model.encode(TEXTS[1]), atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "cause"), [("ViTMAE", "hides random patches"), ("IJepa", "nor a class token")]
)
def test_a_model_with_no_repeatable_vector_of_a_whole_frame_is_refused(tmp_path, kind, cause):
    import transformers as hf

    getattr(hf, f"{kind}Config")(**IMAGE_TOWER).save_pretrained(tmp_path)
    with pytest.raises(MindCraftError, match=cause):
        FrameCache(str(tmp_path), None)


def test_a_run_is_refused_once_its_frame_encoder_has_other_weights(filmed, tmp_path):
    import transformers as hf

    save_image_model(folder := tmp_path / "vit", "vit")
    train(small_config(inputs="V", frame_encoder=str(folder), epochs=1), filmed, tmp_path / "run")
    (folder / "README.md").write_text("Trained on nothing.")
    evaluate(tmp_path / "run", split="train")
    hf.ViTForImageClassification(hf.ViTConfig(**IMAGE_TOWER)).save_pretrained(folder)
    with pytest.raises(MindCraftError, match=f"The frame encoder {folder} has changed"):
        evaluate(tmp_path / "run", checkpoint="last")


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(MindCraftError, match=r"pip install '\.\[torch\]'"):
        load_text_encoder(MINILM)


def test_a_run_from_before_text_pooling_keeps_the_pooler(run, filmed, tmp_path, caplog):
    record = json.loads((run / "run.json").read_text())
    del record["config"]["text_pooling"]
    (tmp_path / "run.json").write_text(json.dumps(record | {"format_version": 1}))
    batch, _ = next(batches(tmp_path, filmed))
    pooler = load_text_encoder(MINILM, "pooler").encode(["don ' t mine the blue wool !"])
    np.testing.assert_allclose(batch.text[0, 0], pooler[0], atol=1e-5)
    assert "is a sentence encoder" in caplog.text
    assert "text_pooling" in differences(RunFolder(tmp_path).record.config, RunFolder(run).record.config)


@pytest.mark.parametrize("kind", ["vit", "clip", "resnet"])
def test_frames_get_the_models_own_vectors_and_black_where_the_video_ends(tmp_path, kind):
    wanted = save_image_model(tmp_path, kind)
    seen = FRAMES[[0, 0, 1, 2, 2, 0]]
    vectors = FrameCache(str(tmp_path), None).vectors(Video.of(seen), 7)
    np.testing.assert_allclose(vectors, wanted([*seen, 0 * seen[0]]), atol=1e-5)


def test_dinov2_matches_transformers():
    from transformers import AutoModel, BitImageProcessorPil

    name = "facebook/dinov2-small"
    pixels = BitImageProcessorPil.from_pretrained(name)(FRAMES[0], return_tensors="pt")
    wanted = AutoModel.from_pretrained(name)(**pixels).pooler_output.detach().numpy()
    np.testing.assert_allclose(FrameCache(name, None).vectors(Video.of(FRAMES[:1]), 1), wanted, atol=1e-3)


def test_a_text_model_is_refused_for_frames():
    with pytest.raises(MindCraftError, match=r"frame encoder.*takes no images"):
        FrameCache(MINILM, None)


def test_an_interrupted_job_keeps_its_finished_videos(vit, tmp_path, monkeypatch):
    encoded, encode = [], pytorch.ImageEncoder.encode

    def counted(self, frames):
        encoded.append(len(frames))
        if encoded == [1, 2, 3]:
            raise KeyboardInterrupt
        return encode(self, frames)

    monkeypatch.setattr(pytorch.ImageEncoder, "encode", counted)
    videos = [Video.of(FRAMES[:2]), Video.of(FRAMES)]
    with pytest.raises(KeyboardInterrupt):
        FrameCache(vit, tmp_path, read_only=False).prepare(videos)
    FrameCache(vit, tmp_path, read_only=False).prepare(videos)
    assert encoded == [1, 2, 3, 3, 1]  # the last is the frame that runs pin


def test_with_filled_caches_training_reads_no_frame_and_loads_no_encoder(run, filmed, tmp_path, monkeypatch):
    for owner, name in [(dataset, "_read_array_record"), (pytorch, "_loading")]:
        monkeypatch.setattr(owner, name, lambda *_, name=name: pytest.fail(f"called {name}"))
    assert train(RunFolder(run).record.config, filmed, tmp_path)["epochs"] == 1


def test_evaluate_predict_and_live_agree_and_heed_the_frames(run, filmed):
    (stored,) = Dataset(filmed).games("test")
    # Not the dataset's own video, so that it is encoded afresh.
    frames = stored.videos["player2"].load()
    game = replace(stored, videos=stored.videos | {"player2": Video.of(np.concatenate([frames, FRAMES]))})

    def offline(game):
        return {(one.step, one.task): one.probabilities for one in predict(run, [game]) if one.view == 2}

    wanted = offline(game)
    assert offline(replace(game, videos={})) != wanted
    evaluate(run)
    for line in map(json.loads, (run / "evaluation/test/predictions.jsonl").read_text().splitlines()):
        if line["view"] == 2:
            assert line["probabilities"] == pytest.approx(wanted[line["step"], line["task"]], abs=1e-5)

    observer, question = LiveObserver(run, 2, game.plan.player2), make_view(game, 2).questions[0]
    for second in range(question.step + 1):
        observer.see(second, frames[second])
        for line in game.utterances if second == 5 else ():
            observer.hear(line.second, line.player, line.text)
    asked = observer.ask(question.step, **{kind: question.partner.belief(kind) for kind in KINDS})
    assert asked == {kind: pytest.approx(wanted[question.step, kind], abs=1e-5) for kind in KINDS}
