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
from mindcraft_jax.reports.pages.document import Document, Plot, Viewer, titled
from mindcraft_jax.reports.pages.drawing import Rendered, render
from mindcraft_jax.reports.pages.latex import latex_files
from mindcraft_jax.reports.pages.question_table import list_data
from mindcraft_jax.reports.pages.table_formats import to_csv
from mindcraft_jax.tasks.formatting import Table

_PAGES = ("corpus", "teams", "report")
_SCRIPTS = [
    f"{name}.js"
    for name in ("dom", "plans", "popups", "chat", "strip", "frames", "questions", "address", "viewer")
]


def write_document(document: Document, out: epath.PathLike) -> epath.Path:
    """Writes the document's page, figures and tables, and returns the page's path."""
    files: dict[str, bytes] = {}
    pictures, origin = {}, (document.simulated, document.warnings)
    for part in document.parts:
        if isinstance(part, Plot):
            pictures[part.name] = rendered = render(part, document.simulated)
            files |= {f"figures/{part.name}.png": rendered.page.png, f"figures/{part.name}.pdf": rendered.pdf}
        elif isinstance(part, Table):
            texts = {f"{part.name}.csv": to_csv(part, *origin), **latex_files(part, *origin)}
            files |= {f"tables/{name}": text.encode() for name, text in texts.items()}
        elif isinstance(part, Viewer):
            files[f"tables/{part.questions.name}.csv"] = to_csv(part.questions, *origin).encode()
    page, folder = f"{document.name}.html", storage.absolute(out)
    files[page] = _to_html(document, pictures).encode()
    replace_files(folder, files, document.name)
    return folder / page


def replace_files(folder: epath.Path, files: Mapping[str, bytes], writer: str) -> None:
    """Writes the files, and deletes the writer's earlier figures and tables unless they were edited."""
    listed = FileList(folder, writer)
    ours = (name for name in listed.names() if re.fullmatch(r"(figures|tables)/[^/]+", name))
    stale = {name: None for name in ours if not listed.is_foreign(name)}
    for other in _PAGES:  # what one of our other commands wrote under the same name is not the user's
        listed.entries |= FileList(folder, other).entries_of(files)
    listed.replace(stale | dict(files))


def _to_html(document: Document, pictures: Mapping[str, Rendered]) -> str:
    """Makes one file that needs no network. The template escapes every value."""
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
        "list_data": lambda table: list_data(table, document.simulated, document.warnings),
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
    """Escapes a message, and marks as code what it has in backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(printable(text)))))


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _base64(content: bytes) -> str:
    return b64encode(content).decode()
