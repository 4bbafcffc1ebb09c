import subprocess
import sys
import tomllib

import pytest

from tests.paths import ROOT

HELP = """
import sys
from mindcraft_jax.cli._main import main

try:
    main(["train", "--help"])
except SystemExit:
    assert not {"jax", "cattrs"} & sys.modules.keys()
"""


def test_help_lists_the_settings_without_heavy_imports():
    done = subprocess.run([sys.executable, "-c", HELP], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0 and "learning_rate=0.001" in done.stdout, done.stderr


def test_version_is_the_packages(mindcraft, capsys):
    with pytest.raises(SystemExit, match="0"):
        mindcraft("--version")
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert capsys.readouterr().out == f"mindcraft {wanted}\n"


def test_the_command_line_hides_no_error_of_the_process(mindcraft, monkeypatch):
    monkeypatch.setattr(sys, "unraisablehook", sys.__unraisablehook__)
    assert mindcraft("inspect", "nowhere").code == 2
    assert sys.unraisablehook is sys.__unraisablehook__


def test_control_codes_in_errors_and_warnings_are_spelled_out(mindcraft, tmp_path):
    words = ["grounded", "core=a\x1b[2Jb", "--data-dir", tmp_path / "no\x1b[2Jwhere", "--workdir", tmp_path]
    said = mindcraft("train", *words).err
    assert r"warning: core=a\x1b[2Jb is ignored" in said and r"no\x1b[2Jwhere" in said
    assert "\x1b" not in said
