"""Imports flow one way, and what needs no model loads no JAX."""

import ast
import graphlib
import inspect
import subprocess
import sys

import pytest

import mindcraft_jax
from tests.paths import ROOT


def imports_of(node):
    """Those inside functions too, but not those that only a type checker follows."""
    if isinstance(node, ast.ImportFrom):
        yield from (node.module, *(f"{node.module}.{name.name}" for name in node.names))
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports_of(child)


def modules():
    for path in (ROOT / "mindcraft_jax").rglob("*.py"):
        yield ".".join(path.relative_to(ROOT).with_suffix("").parts), ast.parse(path.read_text())


def test_no_modules_import_each_other_in_a_circle():
    graphlib.TopologicalSorter({name: set(imports_of(tree)) for name, tree in modules()}).prepare()


def test_no_private_name_is_imported_from_another_library():
    private = [
        (name, imported)
        for name, tree in modules()
        for imported in imports_of(tree)
        if "._" in imported and not imported.startswith("mindcraft_jax") and ".estimation." not in name
    ]
    assert not private


def test_public_functions_describe_every_argument():
    functions = filter(inspect.isfunction, (getattr(mindcraft_jax, name) for name in mindcraft_jax.__all__))
    lacking = {
        function.__name__
        for function in functions
        for argument in inspect.signature(function).parameters
        if f"{argument}: " not in (function.__doc__ or "")
    }
    assert not lacking


@pytest.mark.slow
def test_a_type_checker_sees_the_public_api(tmp_path):
    program = "import mindcraft_jax\nmindcraft_jax.trian\nmindcraft_jax.simulate('out', games='ten')\n"
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "--no-site-packages", "-c", program]
    (tmp_path / "mypy.ini").write_text("[mypy]")
    options = [f"--config-file={tmp_path}/mypy.ini", f"--cache-dir={tmp_path}"]
    found = subprocess.run([*command, *options], cwd=ROOT, capture_output=True, text=True).stdout
    assert 'no attribute "trian"' in found and 'incompatible type "str"; expected "int"' in found, found


def test_the_lowest_folders_import_no_heavy_library():
    """Commands that only read stored results start in about a second because of this."""
    lowest = [name for name, _ in modules() if name.split(".")[1] in ("game", "tasks", "encoders", "config")]
    for name in ("bert", "tunable"):  # These are Flax models, and are imported when they are loaded.
        lowest.remove(f"mindcraft_jax.encoders.{name}")
    code = f"import sys, {', '.join(lowest)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert not {"jax", "scipy", "tensorflow_datasets", "grain", "transformers", "torch"} & set(loaded)
