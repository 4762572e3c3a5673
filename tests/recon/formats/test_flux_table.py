import numpy as np
import pytest
from foreign_files import quick
from hypothesis import given
from hypothesis import strategies as st

from recon.errors import InputError
from recon.formats import table
from recon.formats.flux_table import read_flux_table

CLEAN = "x_mm,y_mm,z_mm,flux\n9.99,0.45,1.5,9.6e-05\n-2,1,2.5,-1200.5\n"
POINTS, FLUX = [[9.99, 0.45, 1.5], [-2, 1, 2.5]], [9.6e-05, -1200.5]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "小鼠 1.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_flux_table(path)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        SEMICOLONS,
        SEMICOLONS.replace("1200,5", "1.200,5"),
        SEMICOLONS.replace("1200,5", "1\N{NO-BREAK SPACE}200,5"),
        SEMICOLONS.replace("9,6e", "9.6e"),
        CLEAN.replace("flux\n", "flux\nmm,mm,[mm],nW/mm²\n").replace("0.45", "0.45 mm"),
        "sep=;\n" + SEMICOLONS + ";;;\n",
        CLEAN.replace("-1200.5", '"-1,200.5"'),
        CLEAN.replace("-", "−"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", "\r"),
        "# " + CLEAN.replace(",", "   "),
        CLEAN.encode("utf-16"),
        ("Größe in µm\n" + CLEAN).encode("cp1252"),
        CLEAN.replace("x_mm,y_mm,z_mm,flux", "X (mm),Y [mm],z mm,Flux (nW/mm²)"),
        CLEAN.replace("\n-2", "\n# the far side\nx_mm,y_mm,z_mm,flux\n-2"),
        'note,x_mm,y_mm,z_mm,flux\n"a,\nb",9.99,0.45,1.5,9.6e-05\n,-2,1,2.5,-1200.5\n',
    ],
)
def test_tables_as_people_save_them(read, content):
    measurement = read(content)
    assert measurement.points_mm.tolist() == POINTS
    assert measurement.flux_nw_per_mm2.tolist() == FLUX


@quick
@given(
    rows=st.lists(st.tuples(*[st.floats(-1e3, 1e3)] * 4), min_size=1, max_size=6),
    order=st.permutations(range(5)),
    style=st.sampled_from([",.", ";.", ";,", "\t.", "\t,"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    before=st.sampled_from(["", "\ufeff", "Mouse 3, day 2; flux\n\n"]),
    line_end=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_any_layout_gives_the_same_numbers(read, rows, order, style, case, before, line_end):
    delimiter, mark = style
    lines = [[case(name) for name in ("x_mm", "y_mm", "z_mm", "flux", "remark")]]
    lines += [[*(f"{value:.17e}".replace(".", mark) for value in row), "ok"] for row in rows]
    text = "".join(delimiter.join(line[k] for k in order) + line_end for line in lines)
    measurement = read(before + text)
    assert np.array_equal(np.c_[measurement.points_mm, measurement.flux_nw_per_mm2], rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("-1200.5", "NaN"), "line 3: `flux` is 'NaN', not a finite number"),
        (CLEAN.replace("0.45", ""), "line 2: `y_mm` is empty"),
        (CLEAN.replace("0.45", "#DIV/0!"), "line 2: `y_mm` is '#DIV/0!'"),
        (CLEAN.replace("z_mm", "z_cm"), "line 1: the header lacks z_mm"),
        (CLEAN.replace("flux", "flux (W/cm2)"), "lacks flux"),
        (CLEAN.replace("flux", "flux,Flux"), "two columns are named `flux`"),
        (CLEAN.replace(".", ","), "line 2: has 8 values under 4 column names"),
        (CLEAN.replace("flux\n", "flux\ncm,cm,cm,\n"), "line 2: `x_mm` is 'cm'"),
        ("x_mm;y_mm;z_mm;flux\n1;2;3;1,234\n", "decimals or thousands"),
        (CLEAN + "1,2", "line 4: has only 2 of 4 values"),
        ("x_mm,y_mm,z_mm,flux\n1,2,3,9.6e-05\n1,2,4,9.7", "line 3: .* cut short"),
        ("x_mm,y_mm,z_mm,flux\n", "no rows"),
        ("x_mm,y_mm,z_mm,flux,sd\n1,2,3,4,0\n", "line 2: `sd` is 0, but it must be above zero"),
        ("x_mm,y_mm,z_mm,flux,laser_x_mm\n1,2,3,4,5\n", "lacks laser_y_mm, laser_z_mm"),
        ("1,2,3,4\n", "no line is a header"),
        (b"PK\x03\x04\x00\xff" * 9, "no line is a header"),
        ("", "empty"),
    ],
)
def test_faults_are_named_with_their_place(read, content, message):
    with pytest.raises(InputError, match=f"小鼠 1.csv.*{message}"):
        read(content)


def test_fmt_rows_are_grouped_by_laser_spot(read):
    measurement = read(
        "x_mm,y_mm,z_mm,flux,excitation,laser_x_mm,laser_y_mm,laser_z_mm\n"
        "1,0,0,1,10,5,0,2\n1,0,0,2,20,-5,0,2\n2,0,0,3,30,5,0,2\n"
    )
    spots = measurement.excitation.entry_mm
    assert len(spots) == 2
    assert spots[measurement.view, 0].tolist() == [5, -5, 5]
    assert measurement.laser_flux_nw_per_mm2.tolist() == [10, 20, 30]


def test_too_many_rows_are_refused(read, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 1)
    with pytest.raises(InputError, match="2 rows, and the limit is 1"):
        read(CLEAN)
