import dataclasses
import json
import logging
from typing import Literal

import attrs
import pytest

from mindcraft_jax import Config, MindCraftError, load_config
from mindcraft_jax.config.files import parse_overrides, read_settings
from mindcraft_jax.config.listing import settings_table
from mindcraft_jax.config.options import BUILT_IN_OPTIONS
from mindcraft_jax.config.parts import BUILT_IN_PARTS, find_part
from mindcraft_jax.errors import did_you_mean, suggest
from mindcraft_jax.experiments.grid import make_grid
from mindcraft_jax.models.paper import Transformer
from mindcraft_jax.runs.folder import differences
from tests.paths import ROOT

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
        ("plan: maybe", "plan must be true or false"),
        ("clip_norm: null", "clip_norm must be a number"),
        ("text_encoder: null", "text_encoder needs a value"),
        ("core: [lstm, gru]", "core must be text"),
        ("task: {status: 1}", "task must be"),
        ("folds: 3", "folds.*mindcraft crossval"),
        ("colour: red", "'colour'.*train --help"),
        ("optimiser: {clip_norm: 2}", "Did you mean 'optimizer'"),
        ("trainer: fast", "trainer must be a mapping"),
        ("optimizer: adom", "optimizer is one of adam, adamw"),
        ("optimizer: {width: 2}", "width.*section model"),
        ("trainer: {epoch: 2}", "'trainer.epoch'.*'epochs'"),
        ("model: {widht: 2}", "'widht'.*'width'"),
        ("model: {layers: 0}", "layers must be between 1 and"),
        ("model: {cnn_channels: [8, 8, 8, 8]}", "1 to 3 positive numbers"),
        ("model: {layrs: 2}", "Did you mean 'layers'"),
        ("width: 2\nmodel: {width: 3}", "'width' is set twice"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(MindCraftError, match=message):
        load_config(tmp_path / "mine.yaml")


NESTED = """
base: lstm
data:
  task: [status, task]
  inputs: D
model:
  name: standard
  width: 64
optimizer:
  learning_rate: 3e-4
trainer:
"""


def test_nested_dotted_and_flat_settings_are_the_same(tmp_path):
    (tmp_path / "mine.yaml").write_text(NESTED)
    flat = load_config("lstm", task="status,task", inputs="D", width=64, learning_rate=3e-4)
    words = ["data.task=status,task", "data.inputs=D", "model.width=64", "optimizer.learning_rate=3e-4"]
    assert load_config(tmp_path / "mine.yaml") == load_config("lstm", **parse_overrides(words)) == flat
    assert load_config(tmp_path / "mine.yaml", model={"width": 8}) == dataclasses.replace(flat, width=8)
    assert load_config(tmp_path / "mine.yaml", model="grounded").width == 64


def test_a_config_is_a_flat_dataclass_of_the_released_keys():
    stored = json.loads((ROOT / "tests/data/format-1/run/run.json").read_text())["config"]
    config = Config(**stored)
    assert stored.items() <= json.loads(json.dumps(dataclasses.asdict(config))).items()
    assert {config: 1}[dataclasses.replace(config)] == 1


def test_text_in_the_constructor_is_never_misread():
    assert Config(plan="false").plan is False
    with pytest.raises(MindCraftError, match="width must be a number"):
        Config(width="64")


@pytest.mark.parametrize("nothing", ["null", "~", "", "Null", "None"])
def test_init_from_null_is_no_folder(tmp_path, nothing):
    (tmp_path / "first.yaml").write_text("init_from: runs/first")
    (tmp_path / "mine.yaml").write_text(f"base: first.yaml\ninit_from: {nothing}")
    assert load_config(tmp_path / "mine.yaml").init_from == ""
    for given, wanted in ((nothing, ""), (None, ""), ("./null", "./null")):
        assert load_config(tmp_path / "first.yaml", init_from=given).init_from == wanted


def test_only_a_close_name_is_suggested():
    assert did_you_mean("folds", ["model", "seed"]) == ""
    assert did_you_mean("val", ["train", "validation"]) == "Did you mean 'validation'?"
    assert suggest("dev", ["train", "test"]) == "Use one of train, test."


def test_the_help_lists_every_setting(mindcraft, capsys):
    with pytest.raises(SystemExit):
        mindcraft("train", "--help")
    printed = " ".join(capsys.readouterr().out.split())
    rows = [row for section in settings_table().values() for row in section]
    for key, default, meaning in rows:
        assert f"{key}={default} {meaning}" in printed
    assert len(rows) == len(dataclasses.fields(Config)) + len(BUILT_IN_OPTIONS)
    assert all(path.stem in printed for path in (ROOT / "configs").iterdir())


class Declaring:
    @attrs.frozen
    class Settings:
        depth: int = attrs.field(default=2, validator=attrs.validators.ge(1))
        gated: bool = True
        sizes: tuple[int, ...] = ()
        window: float | None = 5.0
        pool: Literal["mean", "max"] = "mean"


class WithDataclass:
    @dataclasses.dataclass
    class Settings:
        rate: float


class Clashing:
    @dataclasses.dataclass
    class Settings:
        width: int = 4


class WithLayers:
    @dataclasses.dataclass
    class Settings:
        layers: str = "few"


class Undeclared:
    pass


def part(name):
    return f"tests.config.test_config:{name}"


def test_a_parts_own_settings_arrive_typed(tmp_path):
    words = ["model.depth=3", "options.gated=false", "model.sizes=16,32", "model.window=null"]
    config = load_config("lstm", core=part("Declaring"), **parse_overrides(words))
    assert config.options == {"depth": 3, "gated": False, "sizes": [16, 32], "window": None}
    assert config.settings_of(Declaring) == Declaring.Settings(3, False, (16, 32), None, "mean")
    (tmp_path / "mine.yaml").write_text(
        f"base: lstm\nmodel: {{core: '{part('Declaring')}', depth: 3, gated: no, sizes: [16, 32], window: ~}}"
    )
    assert load_config(tmp_path / "mine.yaml") == config == Config(**dataclasses.asdict(config))


def test_a_run_stored_before_its_part_declared_settings_continues():
    def with_depth(depth):
        return Config(core=part("Declaring"), options={"depth": depth})

    assert differences(with_depth("3"), with_depth(3)) == ""
    assert "options was" in differences(with_depth("3"), with_depth(4))


def test_a_built_in_parts_settings_are_one_config_in_every_spelling():
    spellings = [{"layers": 2}, {"model.layers": "2"}, {"model": {"layers": 2}}, {"model.core.layers": 2}]
    (config,) = {load_config("transformer", **spelling, residual=False) for spelling in spellings}
    assert config.options == {"core.layers": 2}
    assert load_config("transformer", **dataclasses.asdict(config)) == config
    assert load_config("transformer", layers=1, cnn_channels="8,32,128") == load_config("transformer")


@pytest.mark.parametrize("name", ["WithLayers", "Undeclared"])
def test_an_outside_part_keeps_a_name_that_a_built_in_part_also_has(name):
    config = load_config("transformer", frame_encoder=part(name), **{"model.layers": "3"})
    assert (config.options, config.settings_of(Transformer).layers) == ({"layers": "3"}, 1)
    both = load_config("transformer", **dataclasses.asdict(config), **{"model.core.layers": "2"})
    assert (both.options["layers"], both.settings_of(Transformer).layers) == ("3", 2)


def test_each_built_in_part_is_a_class_with_the_settings_that_are_listed_for_it():
    for kind, parts in BUILT_IN_PARTS.items():
        for name, listed in parts.items():
            assert find_part(kind, name, object).Settings is listed.settings
            assert set(listed.settings.ignores) <= Config.__dataclass_fields__.keys()


def test_yamls_merge_key(tmp_path):
    text = "base: grounded\nmodel:\n  <<: &small {width: 32, dropout: 0.1}\n  dropout: 0.3\n"
    (tmp_path / "mine.yaml").write_text(text)
    assert load_config(tmp_path / "mine.yaml") == load_config("grounded", width=32, dropout=0.3)


def test_options_that_no_part_declares_stay_as_given():
    parts = {"core": part("WithDataclass"), "frame_encoder": part("Undeclared")}
    config = load_config("lstm", **parts, options={"rate": "1e-2", "other": "3"})
    assert config.options == {"rate": 0.01, "other": "3"}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Declaring", {"depth": "2.5"}, "model.depth must be a whole number"),
        ("Declaring", {"depth": "0"}, "'depth' must be >= 1"),
        ("Declaring", {"dept": "1"}, "'model.dept'.*'depth'"),
        ("Declaring", {"pool": "sum"}, "model.pool must be one of mean, max"),
        ("Declaring", {"sizes": "1,x"}, "model.sizes must be"),
        ("Declaring", {"window": "x"}, "must be a number or null"),
        ("WithDataclass", {"other": "1"}, "missing .* 'rate'"),
        ("Clashing", {"width": "1"}, "'width'.*built-in"),
    ],
)
def test_a_mistake_in_a_parts_settings_is_named(name, options, message):
    with pytest.raises(MindCraftError, match=message):
        load_config("lstm", model=part(name), options=options)


@pytest.fixture
def warnings(caplog):
    caplog.set_level(logging.WARNING, "mindcraft_jax")
    return lambda: [message.partition(":")[0] for message in caplog.messages]


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        (
            "grounded core=lstm model.frame_encoder=cnn",
            ["core=lstm is ignored", "frame_encoder=cnn is ignored"],
        ),
        ("lstm task=agree_task camera=first", ["camera=first is overridden"]),
        ("lstm inputs=D camera=third", ["camera=third is ignored"]),
        ("lstm inputs=V text_encoder=mentions", ["text_encoder=mentions is ignored"]),
        ("lstm blank_cnn=true", ["blank_cnn=true is ignored"]),
        ("grounded patience=3", ["patience=3 is ignored"]),
        (f"lstm model={part('Declaring')} core=gru width=8", ["core=gru is ignored"]),
        (f"lstm model={part('Undeclared')} core=gru", []),
        ("lstm task=agree_task camera=third", []),
        ("lstm inputs=D blank_cnn=true frame_encoder=cnn", []),
        ("lstm model=grounded early_stopping=false", []),
        ("grounded inputs=V", []),
        (
            "moves width=999 dropout=0.9 precision=bfloat16",
            ["width=999 is ignored", "dropout=0.9 is ignored", "precision=bfloat16 is ignored"],
        ),
        ("moves inputs=D+V", ["inputs=D+V is partly ignored"]),
        ("grounded precision=bfloat16", ["precision=bfloat16 is ignored"]),
        ("plans fast_forms=false", ["fast_forms=false is ignored"]),
        ("plans_2023 logit_dropout=true layers=2", ["logit_dropout=true is ignored"]),
        ("grounded model.layers=2", ["model.layers=2 is ignored"]),
        ("lstm model.residual=true model.layers=2", ["model.residual=true is ignored"]),
        ("lstm inputs=D model.cnn_channels=4,4,4", ["model.cnn_channels=4,4,4 is ignored"]),
        (f"lstm core={part('Undeclared')} model.layers=2", []),
        (
            f"lstm frame_encoder={part('Undeclared')} model.layers=2",
            ["model.layers=2 goes only to tests.config.test_config"],
        ),
    ],
)
def test_a_setting_without_effect_gets_a_warning(warnings, words, wanted):
    preset, *overrides = words.split()
    load_config(preset, **parse_overrides(overrides))
    assert warnings() == wanted


def test_a_users_file_is_warned_of_too(warnings, tmp_path):
    (tmp_path / "mine.yaml").write_text("base: grounded\ncore: gru")
    load_config(tmp_path / "mine.yaml")
    assert warnings() == ["core=gru is ignored"]


def test_a_sweep_warns_once_and_only_of_what_every_setting_ignores(warnings):
    overrides = {"width": "3", "grid.width": "4,8", "grid.core": "lstm", "grid.inputs": "D,V"}
    make_grid(read_settings("grounded"), overrides | {"camera": "third"})
    assert warnings() == ["width=3 is overridden", "core=lstm is ignored"]


@pytest.mark.parametrize(
    "words", ["grounded grid.core=lstm,gru", "moves grid.width=4,8", "lstm grid.residual=true,false"]
)
def test_a_grid_over_an_ignored_setting_is_refused(words):
    preset, *overrides = words.split()
    with pytest.raises(MindCraftError, match=r"the same.*ignored"):
        make_grid(read_settings(preset), parse_overrides(overrides))


def test_a_grids_folders_do_not_depend_on_how_its_keys_are_spelled(tmp_path):
    (tmp_path / "mine.yaml").write_text("grid:\n  model: {core: [lstm, gru]}\n  data.plan: [true]")
    grid = make_grid(read_settings(tmp_path / "mine.yaml"), {"model.core": "gru", "grid.model.width": "8"})
    assert [setting.name for setting in grid.settings] == ["core-gru_plan-true_width-8"]


@pytest.mark.parametrize(
    "words",
    [
        ["sweep", "seeds=1000000"],
        ["crossval", "seeds=1000000"],
        [
            "sweep",
            *(f"grid.{key}={','.join(map(str, range(1, 999)))}" for key in ("width", "epochs", "patience")),
        ],
    ],
)
def test_absurdly_many_runs_are_refused(mindcraft, tmp_path, words):
    result = mindcraft(words[0], "lstm", "--data-dir", tmp_path, "--workdir", tmp_path, *words[1:])
    assert result.code == 2 and "10,000" in result.err


def test_inputs_of_none_is_not_taken_for_no_inputs():
    with pytest.raises(MindCraftError, match="inputs must be text"):
        load_config("lstm", inputs=None)
