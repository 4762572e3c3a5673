import numpy as np
import pytest
from foreign_files import write_nirfast
from made_up import box_mesh

from recon.errors import InputError
from recon.formats.nirfast import read_geometry, read_optodes, read_tissues

BOX = box_mesh((2, 2, 2))
DATA = """source\tdet\tactive\txphase\txamplitude\tflphase\tflamplitude\t
2 \t1 \t1 \t0 \t1e+009 \t0 \t10\t
1 \t2 \t1 \t0 \t2e+009 \t0 \t20\t
1 \t1 \t0 \tNaN \tNaN \tNaN \tNaN\t
2 \t2 \t1 \t0 \t3e+009 \t0 \t30\t
"""


@pytest.fixture
def mesh(tmp_path):
    path = write_nirfast(tmp_path / "head", BOX, BOX.nodes_mm[:, 2].astype(int))
    optics = ["0.01 0.330033 1.33 0.02 0.4 0 0.1 0\n", "0.03 0.2 1.33 0.03 0.2 0 0.1 0\n"]
    rows = "".join(optics[int(z > 0)] for z in BOX.nodes_mm[:, 2])
    path.with_suffix(".param").write_text("fluor\n" + rows)
    path.with_suffix(".source").write_text("fixed\nnum x y z fwhm\n2 0 1 1 0\n1 2 1 1 0\n")
    path.with_suffix(".meas").write_text("num    x   y   z\n1 1 0 1 \n2 1 2 1 \n")
    path.with_suffix(".link").write_text("source detector active\n2 1 1\n1 2 1\n1 1 1\n2 2 0\n")
    path.with_suffix(".paa").write_text(DATA)
    return path


def test_only_active_pairs_are_read_and_fibres_go_by_number(mesh):
    optodes = read_optodes(mesh, mesh.with_suffix(".paa"))
    assert optodes.sources_mm[optodes.source].tolist() == [[0, 1, 1], [2, 1, 1]]
    assert optodes.detectors_mm.tolist() == [[1, 0, 1], [1, 2, 1]]
    assert (optodes.fluorescence / optodes.excitation).tolist() == [1e-8, 1e-8]


def test_a_missing_value_in_an_active_pair_is_named(mesh):
    mesh.with_suffix(".paa").write_text(DATA.replace("\t20", "\tNaN"))
    with pytest.raises(InputError, match="line 3: `flamplitude` is nan"):
        read_optodes(mesh, mesh.with_suffix(".paa"))


def test_kappa_becomes_scattering_and_regions_alike_become_one_tissue(mesh):
    tissues, refractive_index = read_tissues(mesh)
    assert refractive_index == 1.33
    assert tissues[0].excitation.musp_per_mm == pytest.approx(1.0, rel=1e-5)
    assert tissues[0].emission.mua_per_mm == 0.02
    assert tissues[1] is tissues[2]


@pytest.mark.parametrize("suffix", [".node", ".elem", ".region"])
def test_a_file_of_the_set_that_is_cut_short_is_noticed(mesh, suffix):
    lines = mesh.with_suffix(suffix).read_text().splitlines(keepends=True)
    mesh.with_suffix(suffix).write_text("".join(lines[: len(lines) // 2]))
    with pytest.raises(InputError, match=r"cut short|13 rows for a mesh of 27"):
        read_geometry(mesh)


def test_the_measured_mouse_has_its_tumour_where_its_publishers_say(shared):
    path = shared / "samples/nirfast_mouse/Mouse_head_mesh.node"
    mesh = read_geometry(path)
    tumour = mesh.regions >= 2
    center = np.average(mesh.nodes[mesh.tetrahedra[tumour]].mean(axis=1), 0, mesh.volumes[tumour])
    assert center == pytest.approx([-0.30, 1.43, 2.11], abs=0.3)
    assert len(read_optodes(path, path.with_name("Mouse_head_data.paa")).source) == 56


def test_missing_elements_are_noticed_even_when_every_node_is_still_used(shared, tmp_path):
    for suffix in (".node", ".elem"):
        lines = (shared / f"samples/nirfast_mouse/Mouse_head_mesh{suffix}").read_text().splitlines()
        (tmp_path / f"a{suffix}").write_text("\n".join(lines[:-20] if suffix == ".elem" else lines))
    with pytest.raises(InputError, match="cut short"):
        read_geometry(tmp_path / "a.node")
