"""Writes a document's page, figures and tables into a folder that may hold the user's own files."""

import hashlib
import re
from base64 import b64encode
from collections.abc import Mapping
from importlib import resources

import jinja2
from etils import epath
from markupsafe import Markup, escape

from mindcraft_jax import storage
from mindcraft_jax.game.formats.fields import printable
from mindcraft_jax.own_files import FileList
from mindcraft_jax.reports.pages.document import Document, Plot, Table, Viewer
from mindcraft_jax.reports.pages.drawing import render
from mindcraft_jax.reports.pages.question_table import question_table
from mindcraft_jax.reports.pages.table_formats import titled, to_csv, to_latex

_SCRIPTS = [
    f"{name}.js"
    for name in ("dom", "plans", "popups", "chat", "strip", "frames", "questions", "address", "viewer")
]


def write_document(document: Document, out: epath.PathLike) -> epath.Path:
    """Writes the document's page, figures and tables, and returns the page's path."""
    files: dict[str, bytes] = {}
    pictures = {}
    for part in document.parts:
        if isinstance(part, Plot):
            rendered = render(part, document.simulated)
            pictures[part.name] = rendered["png"]
            files |= {f"figures/{part.name}.{suffix}": content for suffix, content in rendered.items()}
        elif isinstance(part, Table):
            files[f"tables/{part.name}.csv"] = to_csv(part, document.simulated, document.warnings).encode()
            files[f"tables/{part.name}.tex"] = to_latex(part, document.simulated, document.warnings).encode()
        elif isinstance(part, Viewer):
            listed = to_csv(question_table(part), document.simulated, document.warnings)
            files["tables/questions.csv"] = listed.encode()
    page, folder = f"{document.name}.html", storage.absolute(out)
    files[page] = _to_html(document, pictures).encode()
    replace_files(folder, files, document.name)
    return folder / page


def replace_files(folder: epath.Path, files: Mapping[str, bytes], writer: str) -> None:
    """Also deletes the writer's earlier figures and tables, unless the user has edited them."""
    listed = FileList(folder, writer)
    ours = (name for name in listed.names() if re.fullmatch(r"(figures|tables)/[^/]+", name))
    listed.replace({name: None for name in ours if not listed.is_foreign(name)} | dict(files))


def _to_html(document: Document, pictures: Mapping[str, bytes]) -> str:
    """One file that needs no network. `pictures` has each plot's PNG. The template escapes every value."""
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "base64": _base64,
        "kind": lambda part: type(part).__name__,
        "printable": printable,
        "prose": _prose,
        "titled": lambda title: titled(title, document.simulated),
    }
    has_viewer = any(isinstance(part, Viewer) for part in document.parts)
    script = "\n".join(map(_asset, _SCRIPTS)) if has_viewer else ""
    return environment.get_template("page.html").render(
        document=document,
        pictures=pictures,
        style=_asset("page.css") + (_asset("viewer.css") if has_viewer else ""),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )


def _prose(text: str) -> Markup:
    """Messages are written for a terminal, where backticks stand for code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(printable(text)))))


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _base64(content: bytes) -> str:
    return b64encode(content).decode()
