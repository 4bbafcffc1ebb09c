"""The `analyze` command, which describes one corpus or compares several as teams."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from etils import epath

from mindcraft_jax.game.formats.options import DEFAULT_OPTIONS, ReadOptions
from mindcraft_jax.lab.teams.comparison import teams_document
from mindcraft_jax.lab.teams.games import missing_deals_warnings
from mindcraft_jax.reports.corpus.corpus import read_corpus_document
from mindcraft_jax.reports.pages.document import LeftOut
from mindcraft_jax.reports.pages.output import write_document
from mindcraft_jax.reports.pages.table_formats import to_text
from mindcraft_jax.tasks.formatting import Table


@dataclass(frozen=True)
class CorpusAnalysis:
    """The result of `analyze`. Printing it shows its main tables."""

    page: epath.Path
    text: str

    def __str__(self) -> str:
        return self.text


def analyze(
    games_path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    out: epath.PathLike,
    *,
    options: ReadOptions = DEFAULT_OPTIONS,
) -> CorpusAnalysis:
    """Describes a corpus as the paper does, in `corpus.html`, `figures/` and `tables/`.

    Args:
        games_path: A folder of games, a transcript file or a zip. A list of several is compared as teams,
            in `teams.html` and `tables/`.
        out: The folder to write into.
        options: How the games are read. Only the page's game viewer uses the videos.

    Returns:
        The analysis, which prints as its main tables.
    """
    paths = [games_path] if isinstance(games_path, str | os.PathLike) else list(games_path)
    if len(paths) == 1:
        document = read_corpus_document(paths[0], options)
        document = replace(document, warnings=[*missing_deals_warnings(paths[0]), *document.warnings])
    else:
        document = teams_document(paths, options)
    blocks = [
        to_text(part, document.simulated) if isinstance(part, Table) else str(part)
        for part in document.parts
        if isinstance(part, LeftOut) or (isinstance(part, Table) and not part.folded)
    ]
    text = "\n\n".join([*document.verdicts, *document.warnings, *blocks, *document.notes])
    return CorpusAnalysis(write_document(document, out), text)
