"""Writes the reference of commands, settings and Python names from the code, as the site is built.

Each of those pages is a short introduction in Markdown. This extension appends the rest to it.
"""

import argparse
import dataclasses
import inspect
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

import mindcraft_jax
import mindcraft_jax.sim
from mindcraft_jax.cli._main import build_parser
from mindcraft_jax.config.config import Config
from mindcraft_jax.config.files import presets
from mindcraft_jax.config.listing import settings_table
from mindcraft_jax.config.parts import BUILT_IN_PARTS

# Members that only the package itself uses. Listing them would promise that they stay.
INTERNAL = {
    "ChoiceTask": "choices, choice_in, checked_answer, baseline_scores, most_frequent",
    "Dataset": "release_check, content_digests",
    "Game": "unlabelled",
    "Prediction": "bare_answer",
    "Report": "mirrored",
    "ReadOptions": "allowed, enforce",
    "Task": "steps, cases, checked_answer, total, seed_scores, baseline_scores, baseline_guesses",
    "Timeline": "of, with_places_of, with_questions_at",
}


def commands() -> Iterator[str]:
    _, parsers = build_parser()
    for name, parser in parsers.items():
        yield f"## {name}"
        yield as_markdown(parser.description or "")
        yield f"```text\n{parser.format_usage()}```"
        arguments = [one for one in parser._actions if one.dest != "help" and one.help != argparse.SUPPRESS]
        yield table(("Argument", "Value", "Meaning"), map(argument_row, arguments))


def argument_row(argument: argparse.Action) -> tuple[str, str, str]:
    """Returns an argument's name, the type of its value, and its help with its default."""
    placeholders = argument.metavar if isinstance(argument.metavar, tuple) else (argument.metavar,)
    name = " ".join(filter(None, (*argument.option_strings[-1:], *placeholders))) or argument.dest
    if argument.choices:
        value = ", ".join(f"`{choice}`" for choice in argument.choices)
    else:
        value = "" if argument.nargs == 0 else type_name(argument.type or str)
    meaning = (argument.help or "") % vars(argument)
    if argument.default and "default" not in meaning.lower():
        meaning += f" (default: {argument.default})"
    return f"`{name}`", value, as_markdown(meaning[:1].upper() + meaning[1:])


def settings() -> Iterator[str]:
    classes = [Config, *(part.settings for parts in BUILT_IN_PARTS.values() for part in parts.values())]
    types = {field.name: field.type for one in classes for field in dataclasses.fields(one)}
    for section, rows in settings_table().items():
        yield f"## The `{section}` section"
        yield table(
            ("Setting", "Type", "Default", "Meaning"),
            (
                (f"`{key}`", type_name(types[key]), default and f"`{default}`", as_markdown(meaning))
                for key, default, meaning in rows
            ),
        )
    yield "## The presets' files"
    for name, path in presets().items():
        yield f"### `{name}`"
        yield f"```yaml\n{path.read_text()}```"


def type_name(kind: Any) -> str:
    names = {int: "integer", float: "number", bool: "boolean", bool | None: "boolean or `null`"}
    names |= {tuple[str, ...]: "list", tuple[int, ...]: "list of integers", dict[str, Any]: "mapping"}
    return names.get(kind, "text")


def api() -> Iterator[str]:
    for module in (mindcraft_jax, mindcraft_jax.sim):
        named = {name: getattr(module, name) for name in module.__all__}
        for title, belongs in (("Functions", inspect.isroutine), ("Classes", inspect.isclass)):
            yield f"## {title} of `{module.__name__}`"
            entries = [api_entry(name, one) for name, one in named.items() if belongs(one)]
            yield "\n\n".join(["```{eval-rst}", f".. currentmodule:: {module.__name__}", *entries, "```"])


def api_entry(name: str, value: Any) -> str:
    if inspect.isroutine(value):
        return f".. autofunction:: {name}"
    if issubclass(value, BaseException):
        return f".. autoexception:: {name}\n   :show-inheritance:"
    if value is Config:  # Its arguments are the settings, which have their own page.
        return ".. autoclass:: Config()\n   :members: settings_of"
    return (
        f".. autoclass:: {name}\n   :members:\n   :special-members: __call__\n"
        f"   :exclude-members: {INTERNAL.get(name, '__init__')}"
    )


def table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [headings, ("---",) * len(headings), *rows]
    return "\n".join(f"| {' | '.join(cell.replace('|', '&#124;') for cell in line)} |" for line in lines)


def as_markdown(help_text: str) -> str:
    """Sets options as code, and escapes what Markdown would take for markup outside code."""
    text = re.sub(r"(`[^`]*`)|(--[a-z][\w-]*)", lambda found: found[1] or f"`{found[2]}`", help_text)
    return re.sub(r"(`[^`]*`)|([*_<\[\\])", lambda found: found[1] or f"\\{found[2]}", text)


def changelog() -> Iterator[str]:
    text = (Path(__file__).parents[2] / "CHANGELOG.md").read_text()
    yield text[text.index("\n## ") :].replace("](docs/", "](../")


PAGES = {f"reference/{page.__name__}": page for page in (commands, settings, api, changelog)}


def append_generated(app: Sphinx, page: str, source: list[str]) -> None:
    if page in PAGES:
        source[0] += "\n" + "\n\n".join(PAGES[page]()) + "\n"


def setup(app: Sphinx) -> None:
    app.connect("source-read", append_generated)
    # The code may have changed although these pages have not.
    app.connect("env-get-outdated", lambda *_: list(PAGES))
