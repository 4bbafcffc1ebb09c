"""Compiles every table and figure of each kind of page into a two-column article, as an author would."""

import re
import shutil
import subprocess
from itertools import combinations
from xml.etree import ElementTree

import pytest

from tests.reports.pages import PAGES

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not all(map(shutil.which, ("pdflatex", "pdftohtml"))), reason="needs TeX Live and poppler-utils"
    ),
]

# The widths are ACL's, which are narrower than the class's own.
PREAMBLE = r"""\documentclass[twocolumn]{article}
\usepackage[T1]{fontenc}
\usepackage{booktabs,graphicx}
\setlength{\textwidth}{16cm}
\setlength{\columnsep}{0.6cm}
"""
ZOOM = 3  # the most that pdftohtml takes, since it rounds sizes to whole units
COLUMN_POINTS = 220


def read_pdf(path):
    command = ["pdftohtml", "-xml", "-stdout", "-i", "-zoom", str(ZOOM), path]
    return ElementTree.fromstring(subprocess.check_output(command))


def inclusions(folder):
    """Each table with our float and with the author's own, and each figure at its natural size."""
    for table in sorted(folder.glob("tables/*.tex")):
        body = rf"\input{{tables/{table.name}}}"
        if kind := re.search(r"Put it in a (\S+) environment", table.read_text()):
            body = rf"\begin{{{kind[1]}}}{body}\caption{{The author's own.}}\end{{{kind[1]}}}"
        yield body
    for figure in sorted(folder.glob("figures/*.pdf")):
        width = int(read_pdf(figure).find("page").get("width")) / ZOOM
        kind = "figure" if width < COLUMN_POINTS else "figure*"
        yield rf"\begin{{{kind}}}\includegraphics{{figures/{figure.name}}}\caption{{A figure.}}\end{{{kind}}}"


@pytest.mark.parametrize("name", PAGES)
def test_every_table_and_figure_fits_a_two_column_article_in_legible_type(written_page, name):
    folder = written_page(name).parent
    parts = list(inclusions(folder))
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "article.tex"]
    # LaTeX's own font is the wider. It may be a bitmap, whose size cannot be read, so Times comes last.
    for font in ("", r"\usepackage{times}"):
        body = "\n\\clearpage\n".join(parts)
        (folder / "article.tex").write_text(rf"{PREAMBLE}{font}\begin{{document}}{body}\end{{document}}")
        done = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, errors="replace", check=False
        )
        assert done.returncode == 0, done.stdout[-2000:]
        assert re.findall(r"Overfull.*|Float too large.*|Missing character.*", done.stdout) == []
    article = read_pdf(folder / "article.pdf")
    assert len(article.findall("page")) >= len(parts) > 10
    assert min(int(font.get("size")) for font in article.iter("fontspec")) >= 7 * ZOOM


def words(pdf):
    """The page's size, and each word with its box."""
    root = ElementTree.fromstring(subprocess.check_output(["pdftotext", "-bbox", pdf, "-"]))
    page = root.find(".//{*}page")
    boxes = [(word.text, [float(word.get(key)) for key in ("xMin", "yMin", "xMax", "yMax")]) for word in page]
    return float(page.get("width")), float(page.get("height")), boxes


@pytest.mark.parametrize("name", [name for name in PAGES if name != "five teams"])
def test_no_word_of_a_figure_is_cut_off_or_printed_over_another(written_page, name):
    figures = list(written_page(name).parent.glob("figures/*.pdf"))
    assert figures
    for figure in figures:
        width, height, boxes = words(figure)
        assert "Simulated" in dict(boxes)
        for word, (left, top, right, bottom) in boxes:
            assert min(left, top, width - right, height - bottom) > -1, (figure.name, word)
        for (word, one), (other, two) in combinations(boxes, 2):
            shared = [min(one[at + 2], two[at + 2]) - max(one[at], two[at]) for at in (0, 1)]
            assert min(shared) < 1.5, (figure.name, word, other)


def test_the_curve_over_training_games_stands_alone(written_page):
    figure = written_page("sweep").parent / "figures" / "training-games.pdf"
    text = " ".join(word for word, _ in words(figure)[2])
    for named in ("lstm", "transformer", "test split", "2 seeds", "95% over games", "Most frequent", "(all)"):
        assert named in text
    assert {"2", "5", "12"} <= set(text.split())
