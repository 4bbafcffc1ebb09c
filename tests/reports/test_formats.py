import csv
import io
import json
import re

import matplotlib
import pytest
from etils import epath

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.reports.pages.document import Panel, Plot
from mindcraft_jax.reports.pages.drawing import model_looks, render
from mindcraft_jax.reports.pages.latex import latex_files, latex_text
from mindcraft_jax.reports.pages.output import replace_files
from mindcraft_jax.reports.pages.table_formats import to_csv, to_text
from mindcraft_jax.tasks.formatting import Column, Table, interval_column, score_column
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


def test_no_formula_starts_after_a_semicolon_either():
    assert csv_rows(["x;=1+1", 0, None])[1][0] == "x;'=1+1"


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("50% & $5 #1 a_b", r"50\% \& \$5 \#1 a\_b"),
        (r"\end{table}", r"\textbackslash{}end\{table\}"),
        ("<b>^^41~", r"\textless{}b\textgreater{}\textasciicircum{}\textasciicircum{}41\textasciitilde{}"),
        ("[1]--*", "{[}1{]}-{}-{*}"),
        ("é🙂\n", r"é(U+1F642)\textbackslash{}n"),
    ],
)
def test_latex_spells_out_what_it_would_obey(text, escaped):
    assert latex_text(text) == escaped


def test_a_long_latex_table_keeps_every_row_and_its_warning_on_each_page():
    files = latex_files(table(*([f"row{at}", 0, None] for at in range(100))), False, ["A leak."])
    whole, *bare = files.values()
    assert list(files) == ["t.tex", "t.tabular.tex", "t.tabular2.tex", "t.tabular3.tex"]
    assert whole.count(r"\begin{table}") == whole.count("A leak.") == 3
    assert all("A leak." in text and r"\caption" not in text for text in bare)
    for text in (whole, "".join(bare)):
        assert re.findall(r"row(\d+)", text) == list(map(str, range(100)))


def test_a_wide_latex_table_takes_both_columns_and_is_split_with_its_labels_repeated():
    columns = [Column("Name"), *(score_column(f"c{at}") for at in range(24))]
    text = latex_files(Table("t", "T", "", columns, [["label", *range(24)]]), False)["t.tex"]
    assert r"\begin{table*}" in text and text.count("label &") == text.count(r"\toprule") == 2
    assert re.findall(r"(\d+)\.000", text) == list(map(str, range(24)))


def test_the_terminal_is_not_sent_control_characters():
    assert "\\x1b[2J" in to_text(table(["\x1b[2J", 0, None]), simulated=False)


@pytest.mark.parametrize("simulated", [False, True])
def test_every_format_says_when_the_games_are_simulated(simulated):
    one = table(["a", 0.5, None])
    assert to_csv(one, simulated).endswith(",yes\n") == simulated
    texts = [*latex_files(one, simulated).values(), to_text(one, simulated)]
    assert {"simulated" in text.lower() for text in texts} == {simulated}
    drawn = []
    render(Plot("p", "", "", [Panel("", drawn.append)]), simulated)
    assert (drawn[0].figure.get_suptitle() == "Simulated games") == simulated


def test_a_figure_draws_a_name_as_it_is_whatever_the_users_settings():
    # As mathematics, or through LaTeX, this name is a syntax error.
    with matplotlib.rc_context({"text.usetex": True}):
        files = render(Plot("p", "", "", [Panel(ODD_NAME, lambda axes: None)]), simulated=False)
    assert files.pdf.startswith(b"%PDF")


def test_panels_stand_side_by_side_on_the_page_and_stacked_on_a_phone_and_in_a_papers_column():
    drawn = []
    files = render(Plot("p", "", "", [Panel("", drawn.append)] * 3), simulated=False)
    assert b"/MediaBox [ 0 0 218.16 " in files.pdf  # points
    column, page = ([axes.get_position() for axes in some] for some in (drawn[:3], drawn[3:]))
    assert page[0].x1 < page[1].x0 and column[0].y0 > column[1].y1 > column[2].y1 and column[0].width > 0.7
    assert files.page.inches == pytest.approx(3 * files.phone.inches)


def test_no_two_of_many_models_share_a_marker_and_dashes():
    assert len({(look["marker"], look["dashes"]) for look in model_looks(map(str, range(72))).values()}) == 72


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
