"""The manual's commands are real, and the tutorial works as written. `make docs` checks its links."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from mindcraft_jax import compare
from mindcraft_jax.cli._main import parse_arguments
from tests.paths import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
CODE_FOLDERS = ("mindcraft_jax", "benchmarks", "configs", "examples", "launch")

# Like the installed command, this one does not import from the current folder.
COMMAND = 'mindcraft() { PYTHONPATH="$CHECKOUT:${PYTHONPATH:-}" "$PYTHON" -P -m mindcraft_jax "$@"; }'
REPLACE = """
import pathlib, sys
file, old, new = pathlib.Path(sys.argv[1]), *sys.argv[2:]
assert file.read_text().count(old) == 1, "The tutorial's diff no longer fits the model."
file.write_text(file.read_text().replace(old, new))
"""


def code_blocks(page):
    """Each fenced block as (the paragraph before it, its language, its content)."""
    return re.findall(r"((?:[^\n]+\n)*)\n```(\w+)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    scripts = (code.replace("\\\n", " ") for _, language, code in code_blocks(page) if language == "sh")
    return re.findall(r"^(?:\w+=\S+ )*mindcraft (.*?)(?: [|>&].*)?$", "\n".join(scripts), re.MULTILINE)


def tutorial_steps():
    """The tutorial as shell commands. A YAML block or a diff goes to the file that is named before it."""
    for before, language, code in code_blocks(ROOT / "docs" / "tutorial.md"):
        files = re.findall(r"`(\w+\.(?:yaml|py))`", before)
        if language == "sh" and "make install" not in code:
            yield code
        elif language == "yaml":
            yield f"printf %s {shlex.quote(code)} > {files[-1]}"
        elif language == "diff":
            lines = code.splitlines(keepends=True)
            old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
            yield shlex.join([sys.executable, "-c", REPLACE, files[-1], old, new])


def test_every_command_in_the_manual_is_accepted(capsys):
    found, refused = [(page, command) for page in PAGES for command in commands(page)], []
    for page, command in found:
        try:
            parse_arguments(shlex.split(command, comments=True))
        except SystemExit as stop:
            if stop.code:
                refused.append(f"{page.name}: {capsys.readouterr().err.splitlines()[-1]}")
    assert len(found) > 50 and refused == []


def test_every_page_that_the_code_names_exists():
    files = [file for folder in CODE_FOLDERS for file in (ROOT / folder).rglob("*")]
    code = "".join(file.read_text("utf-8") for file in files if file.suffix in (".py", ".sh", ".yaml"))
    named = set(re.findall(r"docs/[\w/-]+\.md", code))
    assert named and [page for page in named if not (ROOT / page).is_file()] == []


@pytest.mark.slow
def test_the_tutorial_works_as_written(tmp_path):
    (tmp_path / "mindcraft_jax").symlink_to(ROOT / "mindcraft_jax")
    done = subprocess.run(
        ["bash", "-euc", "\n".join([COMMAND, *tutorial_steps()])],
        cwd=tmp_path,
        env=os.environ | {"CHECKOUT": str(ROOT), "PYTHON": sys.executable, "JAX_NUM_CPU_DEVICES": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert "warning" not in done.stderr.lower()

    runs = tmp_path / "tutorial" / "runs"
    assert compare(runs / "edited", runs / "baseline")["task"]["log_loss"]["interval"][1] < 0
    assert compare(runs / "grounded", runs / "edited")["task"]["better"] == "first"
    page = (tmp_path / "tutorial" / "report" / "report.html").read_text(encoding="utf-8")
    assert all(name in page for name in ("baseline", "edited", "grounded"))
