"""Identifies the source code of a user's class, by a hash of it and by its git commit."""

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
    """Hashes the class's module, the user's modules that it imports, and the files that their strings name.

    Comments, docstrings and layout do not change the hash.
    """
    digest, modules = hashlib.sha256(), [cls.__module__]
    for name in modules:
        if (path := _source_file(name)) is None:
            continue
        for node in ast.walk(tree := ast.parse(path.read_bytes())):
            if isinstance(node, _DEFINITIONS) and ast.get_docstring(node) is not None:
                del node.body[0]
            for imported in _imported_modules(node, sys.modules[name].__package__):
                if imported not in modules and _is_users_module(imported, cls.__module__):
                    modules.append(imported)
        digest.update(ast.dump(tree).encode())
        for file in _named_files(tree, path.parent):
            with file.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


def git_commit(module: str) -> dict[str, Any] | None:
    """Returns the commit of an imported module's repository, and whether any tracked file is edited."""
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


def _is_users_module(module: str, root: str) -> bool:
    """Tells whether a module is in the same package as `root`, or is outside every installed library."""
    path, package = _source_file(module), module.partition(".")[0]
    if path is None or package == root.partition(".")[0]:
        return path is not None
    return package != __package__ and not any(map(path.is_relative_to, _LIBRARIES))


def _imported_modules(node: ast.AST, package: str | None) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and (package or not node.level):
        module = resolve_name("." * node.level + (node.module or ""), package)
        yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def _named_files(tree: ast.AST, folder: Path) -> list[Path]:
    texts = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    paths = (base / text for text in texts if isinstance(text, str) for base in (folder, Path()))
    return sorted({path.resolve() for path in paths if os.path.isfile(path)})  # noqa: PTH113 (never raises)
