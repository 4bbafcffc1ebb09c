import pytest

from mindcraft_jax import Config, MindCraftError, load_config
from mindcraft_jax.config_files import parse_overrides

TEXT = "base: lstm\nlearning_rate: 3e-4\nplan: no\ntask: [task, status]\nseed: 010\n"


def test_the_papers_presets_are_the_authors_settings():
    for core in ("lstm", "transformer"):
        assert load_config(f"paper_{core}") == Config(protocol="paper", core=core, task="status")
        assert (load_config(core).protocol, load_config(core).core) == ("causal", core)


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace(" ", "\xa0").encode(),
        TEXT.replace("\n", "  \r\n\r\n").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "mine.yaml").write_bytes(content)
    wanted = load_config("lstm", learning_rate=0.0003, plan=False, task=["status", "task"], seed=10)
    assert load_config(tmp_path / "mine.yaml") == wanted


def test_overrides_are_text():
    words = ["task=all", "inputs=v+d", "epochs=1e2", "core=my:Core", "options.depth=3", "text_encoder=a=b"]
    config = load_config("paper_lstm", **parse_overrides(words))
    assert config.task == ("status", "knowledge", "task")
    assert (config.inputs, config.epochs, config.options, config.text_encoder) == (
        "D+V",
        100,
        {"depth": "3"},
        "a=b",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learning_rte: 1", "Did you mean 'learning_rate'"),
        ("task: knowlege", "Did you mean 'knowledge'"),
        ("task: [status, agree_task]", "cannot share a run"),
        ("epochs: 2.5", "epochs must be a whole number"),
        ("epochs: 0", "epochs must be at least 1"),
        ("learning_rate: nan", "must be a number"),
        ("options: {depth: 2}", "options.depth is not used"),
        ("inputs: audio", "inputs is one of"),
        ("seed: 1\nseed: 2", "'seed' is set twice"),
        ("seed: [1", "not valid YAML"),
        ("", "one or more"),
        ("- seed", "key: value"),
        ("base: mine.yaml", "leads back to itself"),
        ("base: lstn", "Did you mean 'lstm'"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(MindCraftError, match=message):
        load_config(tmp_path / "mine.yaml")
