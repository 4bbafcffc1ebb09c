"""Finds a module's source files without importing it, and gives their digest and git commit."""

import ast
import hashlib
import os
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

_LIBRARIES = {sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")}
_DEFINITIONS = (ast.Module, ast.ClassDef, ast.FunctionDef)


def source_digest(cls: type) -> str:
    """Hashes the class's module, the user's modules that it imports, and the files that their strings name.

    Comments, docstrings and layout do not change the hash.
    """
    digest = hashlib.sha256()
    for path, tree in _syntax_trees(cls.__module__):
        digest.update(ast.dump(tree).encode())
        for file in _named_files(tree, path.parent):
            with file.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


def code_digest(module: str) -> str | None:
    """Hashes a module and the user's modules that it imports. Returns None if it has no source here."""
    try:
        trees = [ast.dump(tree) for _, tree in _syntax_trees(module)]
    except (SyntaxError, ImportError):
        return "broken"
    return hashlib.sha256("".join(trees).encode()).hexdigest() if trees else None


def _syntax_trees(root: str) -> Iterator[tuple[Path, ast.Module]]:
    """Yields each module's file, with its syntax tree less the docstrings."""
    modules = [root]
    for name in modules:
        if (path := _source_file(name)) is None:
            continue
        package = name if path.name == "__init__.py" else name.rpartition(".")[0]
        for node in ast.walk(tree := ast.parse(path.read_bytes())):
            if isinstance(node, _DEFINITIONS) and ast.get_docstring(node) is not None:
                del node.body[0]
            for imported in _imported_modules(node, package):
                if imported not in modules and _is_users_module(imported, root):
                    modules.append(imported)
        yield path, tree


def git_commit(module: str) -> dict[str, Any] | None:
    """Returns the commit of a module's repository, and whether tracked files have been edited since."""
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
    if module in sys.modules:
        file = getattr(sys.modules[module], "__file__", None)
    else:
        file = getattr(_spec(module), "origin", None)
    return Path(file) if isinstance(file, str) and file.endswith(".py") and Path(file).is_file() else None


def _spec(module: str) -> ModuleSpec | None:
    """Finds a module as `find_spec` does, which would import its parent packages."""
    parent, _, name = module.rpartition(".")
    if module in sys.modules:
        return getattr(sys.modules[module], "__spec__", None)
    if not parent:
        return find_spec(name)
    folders = getattr(_spec(parent), "submodule_search_locations", None)
    return PathFinder.find_spec(name, list(folders)) if folders else None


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
