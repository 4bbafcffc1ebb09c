"""A refusal changes nothing, in any command that writes: neither a new folder nor a finished one."""

import pkgutil
import shutil
import socket

import pytest
from huggingface_hub import constants

from mindcraft_jax import cli
from tests.folders import contents
from tests.small import SMALL_OVERRIDES
from tests.test_foreign_files import COMMANDS, endpoint, inputs  # noqa: F401 (two are fixtures)

READ_ONLY = {"estimate", "export", "inspect", "predict"}
ONE_RUN = [*SMALL_OVERRIDES, "task=status", "core=transformer", "seeds=1", "blank_cnn=false"]
WRITERS = COMMANDS | {
    "ask": [*COMMANDS["ask"], "--endpoint", "{endpoint}"],
    "check": ["check", "games.jsonl"],
    "demo": ["demo"],
    "download": ["download", "out"],
    "play": ["play", "out", "--port", "0"],
    "reproduce": ["reproduce", "out", "--games", "games.jsonl", "--anyway", *ONE_RUN],
}
TOO_LONG_TO_FINISH = {"demo", "play"}
OF_TRAINING = [
    "widht=8",
    "width=10",
    "inputs=V",
    "task=move",
    "text_encoder=no_such:Class",
    "init_from=absent",
    "width=16 init_from=run",
    "beliefs=absent",
    "train_games=99",
]
WHILE_OVERWRITING = [f"{mistake} --overwrite" for mistake in ("width=10", "inputs=V", "init_from=absent")]
# Words that are added to the command, by whether they are a mistake anywhere or only on its finished folder.
MISTAKES = {
    "analyze": ["--limit-scale 1e-9"],
    "ask": ["--tasks staus", "--prompt absent", "--data-dir absent", "--examples 9999"],
    "build": ["--text-encoder no_such:Class", "--text-encoder mentoins", "--splits absent", "--moves absent"],
    "check": ["--save out/check.json"],
    "compare": ["--data-dir absent"],
    "crossval": [*OF_TRAINING, "folds=99"],
    "demo": ["--workdir games.jsonl"],
    "download": ["--revision absent"],
    "evaluate": ["--data-dir absent", "--perturb nonsense"],
    "export-weights": [],
    "import-weights": ["--task task"],
    "play": ["--partner no_such:Class", "--observer absent", "--games 0", "--port {busy_port}"],
    "report": ["--data-dir absent", "--split crossval"],
    "reproduce": [*OF_TRAINING, "--games absent", "text_encoder=mentoins"],
    "score": ["--split validation", "--data-dir absent"],
    "simulate": ["--player2 no_such:Class", "--gaps 99 99", "--games 0"],
    "sweep": [*OF_TRAINING, "--on-epoch no_such:function"],
    "train": [*OF_TRAINING, "--on-epoch no_such:function"],
}
ON_A_FINISHED_FOLDER = {
    "ask": ["--model another"],
    "crossval": ["width=16", "folds=2", *WHILE_OVERWRITING],
    "reproduce": ["width=16", "--games other.jsonl", "width=16 --games copy.jsonl"],
    "simulate": ["--seed 1"],
    "sweep": ["width=16", *WHILE_OVERWRITING],
    "train": ["width=16", *WHILE_OVERWRITING],
}


@pytest.fixture
def run(mindcraft, inputs, endpoint, hub, tmp_path, monkeypatch):  # noqa: F811
    """Runs a command with more words, in a folder of its inputs. A later `key=value` replaces an earlier."""
    monkeypatch.chdir(here := shutil.copytree(inputs, tmp_path / "here"))
    (here / "other.jsonl").write_text("".join((here / "games.jsonl").read_text().splitlines(True)[1:]))
    shutil.copy(here / "games.jsonl", here / "copy.jsonl")
    with socket.create_server(("127.0.0.1", 0)) as busy:

        def run(command, more=""):
            kept = [word for word in WRITERS[command] if not word.startswith(f"{more.partition('=')[0]}=")]
            facts = {"endpoint": endpoint, "busy_port": busy.getsockname()[1]}
            monkeypatch.setattr(constants, "HF_HUB_OFFLINE", command != "download")
            before = contents(here)
            code = mindcraft(*(word.format(**facts) for word in [*kept, *more.split()])).code
            return code, sorted({str(path) for path, _ in before.items() ^ contents(here).items()})

        yield run


def test_every_command_is_covered():
    modules = {module.name.replace("_", "-") for module in pkgutil.iter_modules(cli.__path__)}
    assert {name for name in modules if not name.startswith("-")} - READ_ONLY == MISTAKES.keys()


@pytest.mark.slow
@pytest.mark.parametrize("command", MISTAKES)
def test_a_refusal_changes_nothing(run, command):
    outcomes = {f"at first: {more}": run(command, more) for more in MISTAKES[command]}
    if command not in TOO_LONG_TO_FINISH:
        assert run(command)[0] == 0
        mistakes = MISTAKES[command] + ON_A_FINISHED_FOLDER.get(command, [])
        outcomes |= {f"once finished: {more}": run(command, more) for more in mistakes}
    wrong = [f"{case}: {outcome}" for case, outcome in outcomes.items() if outcome != (2, [])]
    assert not wrong, "\n".join(wrong)
