import csv
import io
import json

import matplotlib
import pytest
from etils import epath

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.reports.pages.document import Column, Plot, Table, interval_column, score_column
from mindcraft_jax.reports.pages.drawing import render
from mindcraft_jax.reports.pages.output import replace_files
from mindcraft_jax.reports.pages.table_formats import latex_text, to_csv, to_latex, to_text
from tests.reports.made_up import ODD_NAME


def table(*rows):
    return Table(
        "t", "Title", "Caption.", [Column("Text"), score_column("Score"), interval_column("95%")], rows
    )


def csv_rows(*rows):
    return list(csv.reader(io.StringIO(to_csv(table(*rows), simulated=False))))


def test_csv_keeps_numbers_whole_and_splits_intervals():
    assert csv_rows(['a, "b"', -0.12345, (0.1, 0.2)], ["c", None, None]) == [
        ["Text", "Score", "95% low", "95% high", "Simulated"],
        ['a, "b"', "-0.12345", "0.1", "0.2", "no"],
        ["c", "", "", "", "no"],
    ]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+2", "@SUM(A1)", " =1", "\t=1", "\r=1", "\n=1"])
def test_no_csv_cell_starts_a_formula(text):
    assert csv_rows([text, 0, None])[1][0][0] in "'\\"


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("50% & $5 #1 a_b", r"50\% \& \$5 \#1 a\_b"),
        (r"\end{table}", r"\textbackslash{}end\{table\}"),
        ("<b>^^41~", r"\textless{}b\textgreater{}\textasciicircum{}\textasciicircum{}41\textasciitilde{}"),
        ("[1]--*", "{[}1{]}{-}{-}{*}"),
        ("é🙂\n", r"é(U+1F642)\textbackslash{}n"),
    ],
)
def test_latex_spells_out_what_it_would_obey(text, escaped):
    assert latex_text(text) == escaped


def test_a_long_latex_table_breaks_across_pages():
    assert r"\begin{longtable}" in to_latex(table(*[["a", 0, None]] * 100), simulated=False)
    assert r"\begin{longtable}" not in to_latex(table(["a", 0, None]), simulated=False)


def test_the_terminal_is_not_sent_control_characters():
    assert "\\x1b[2J" in to_text(table(["\x1b[2J", 0, None]), simulated=False)


@pytest.mark.parametrize("simulated", [False, True])
def test_every_format_says_when_the_games_are_simulated(simulated):
    one = table(["a", 0.5, None])
    assert to_csv(one, simulated).endswith(",yes\n") == simulated
    assert ("simulated" in to_latex(one, simulated)) == ("simulated" in to_text(one, simulated)) == simulated
    drawn = []
    render(Plot("p", "", "", (1, 1), drawn.append), simulated)
    assert (drawn[0].get_suptitle() == "Simulated games") == simulated


def test_a_figure_draws_a_name_as_it_is_whatever_the_users_settings():
    # As mathematics, or through LaTeX, this name is a syntax error.
    with matplotlib.rc_context({"text.usetex": True}):
        files = render(Plot("p", "", "", (5, 1), lambda figure: figure.text(0, 0, ODD_NAME)), simulated=False)
    assert files["pdf"].startswith(b"%PDF")


def test_a_pdf_has_its_panels_stacked_in_one_column_of_a_paper():
    drawn = []
    files = render(Plot("p", "", "", (11, 3), lambda figure: drawn.append(figure.subplots(1, 3))), False)
    assert b"/MediaBox [ 0 0 218.16 " in files["pdf"]  # points
    page, column = ([axes.get_position() for axes in panels] for panels in drawn)
    assert page[0].x1 < page[1].x0 and column[0].y0 > column[1].y1 > column[2].y1 and column[0].width > 0.7


def write(folder, **files):
    replace_files(epath.Path(folder), {f"tables/{name}": text for name, text in files.items()}, "list")


def held(folder):
    return {path.name: path.read_bytes() for path in (folder / "tables").iterdir()}


def test_writing_again_replaces_and_removes_only_its_own_unchanged_files(tmp_path):
    write(tmp_path, renewed=b"1", stale=b"1", edited=b"1")
    (tmp_path / "tables" / "edited").write_bytes(b"mine")
    (tmp_path / "tables" / "notes").write_bytes(b"mine")
    write(tmp_path, renewed=b"2")
    assert held(tmp_path) == {"renewed": b"2", "edited": b"mine", "notes": b"mine"}


@pytest.mark.parametrize("name", ["edited", "foreign"])
def test_a_users_file_in_the_way_stops_everything(tmp_path, name):
    write(tmp_path, first=b"1", edited=b"1")
    (tmp_path / "tables" / name).write_bytes(b"mine")
    before = held(tmp_path)
    with pytest.raises(MindCraftError, match=f"{name} is in the way"):
        write(tmp_path, first=b"2", edited=b"2", foreign=b"2")
    assert held(tmp_path) == before


def test_a_file_where_a_folder_is_needed_is_kept(tmp_path):
    (tmp_path / "tables").write_text("mine")
    with pytest.raises(MindCraftError, match="a folder is needed"):
        write(tmp_path, first=b"1")
    assert (tmp_path / "tables").read_text() == "mine"


def test_a_damaged_list_is_named(tmp_path):
    (tmp_path / ".list-files.json").write_text(json.dumps({"format_version": 1, "files": 3}))
    with pytest.raises(MindCraftError, match=r"list-files\.json is damaged"):
        write(tmp_path, first=b"1")


def test_a_users_broken_link_is_kept(tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables" / "first").symlink_to("unmounted")
    with pytest.raises(MindCraftError, match="first is in the way"):
        write(tmp_path, first=b"1")
    assert (tmp_path / "tables" / "first").is_symlink()
