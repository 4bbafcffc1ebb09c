"""What is known of the source of a class: a digest of it, and its git commit."""

import ast
import hashlib
import os
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

_LIBRARIES = {sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")}
_DEFINITIONS = (ast.Module, ast.ClassDef, ast.FunctionDef)


def source_digest(cls: type) -> str:
    """Covers the class's module, what it imports of its package and of uninstalled code, and the files named.

    Comments, docstrings and layout do not count.
    """
    digest, modules = hashlib.sha256(), [cls.__module__]
    for name in modules:
        if (path := _source_file(name)) is None:
            continue
        for node in ast.walk(tree := ast.parse(path.read_bytes())):
            if isinstance(node, _DEFINITIONS) and ast.get_docstring(node) is not None:
                del node.body[0]
            for imported in _imported(node, sys.modules[name].__package__):
                if imported not in modules and _belongs_with(imported, cls.__module__):
                    modules.append(imported)
        digest.update(ast.dump(tree).encode())
        for file in _named_files(tree, path.parent):
            with file.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


def git_commit(module: str) -> dict[str, Any] | None:
    """The commit of an imported module's repository, and whether tracked files have been edited since."""
    if (path := _source_file(module)) is None:
        return None

    def git(*words: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(path.parent), *words]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    try:
        git("ls-files", "--error-unmatch", "--", path.name)
        return {"commit": git("rev-parse", "HEAD"), "edited": bool(git("status", "--porcelain", "-uno"))}
    except (OSError, subprocess.CalledProcessError):
        return None


def _source_file(module: str) -> Path | None:
    file = getattr(sys.modules.get(module), "__file__", None)
    return Path(file) if isinstance(file, str) and file.endswith(".py") and Path(file).is_file() else None


def _belongs_with(module: str, root: str) -> bool:
    """Whether a module is of the same package as `root`, or is the user's own and not a library's."""
    path, package = _source_file(module), module.partition(".")[0]
    if path is None or package == root.partition(".")[0]:
        return path is not None
    return package != __package__ and not any(map(path.is_relative_to, _LIBRARIES))


def _imported(node: ast.AST, package: str | None) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and (package or not node.level):
        module = resolve_name("." * node.level + (node.module or ""), package)
        yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def _named_files(tree: ast.AST, folder: Path) -> list[Path]:
    texts = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    paths = (base / text for text in texts if isinstance(text, str) for base in (folder, Path()))
    return sorted({path.resolve() for path in paths if os.path.isfile(path)})  # noqa: PTH113 (never raises)
