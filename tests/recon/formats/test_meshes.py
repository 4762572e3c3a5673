from dataclasses import replace

import meshio
import numpy as np
import pytest
from foreign_files import amira_grid, mphtxt, quick, write_nirfast
from hypothesis import given
from hypothesis import strategies as st
from made_up import box_mesh

from recon.anatomy.mesh import area_vectors_mm2
from recon.errors import InputError
from recon.formats.meshes import read_mesh, read_mesh_file
from recon.formats.meshio_files import WRITERS, write_mesh

BOX = box_mesh((1, 2, 2))
sizes = st.tuples(*[st.integers(1, 3)] * 3)


def assert_same(found, expected):
    assert np.array_equal(found.nodes_mm, expected.nodes_mm)
    assert np.array_equal(found.tetrahedra, expected.tetrahedra)
    assert np.array_equal(found.regions, expected.regions)


def area(mesh):
    return np.linalg.norm(area_vectors_mm2(mesh.nodes_mm[mesh.boundary]), axis=1).sum()


@quick
@given(
    cells=sizes, version=st.sampled_from([2, 4, 8]), lowest=st.integers(0, 1), crlf=st.booleans()
)
def test_comsol_meshes_are_read_back(tmp_path, cells, version, lowest, crlf):
    mesh, path = box_mesh(cells), tmp_path / "a.mphtxt"
    text = mphtxt(mesh.nodes_mm, mesh.tetrahedra, mesh.regions, version=version, lowest=lowest)
    path.write_text(text, newline="\r\n" if crlf else "\n")
    assert_same(read_mesh(path), mesh)


def test_comsol_numbers_a_hexahedron_in_rows(tmp_path):
    corners = [[x, y, z] for z in (0, 3) for y in (0, 2) for x in (0, 1)]
    (path := tmp_path / "a.mphtxt").write_text(mphtxt(corners, [range(8)], [1], "hex"))
    mesh = read_mesh(path)
    assert (mesh.volumes_mm3.sum(), area(mesh)) == pytest.approx((6, 22))


@quick
@given(cells=sizes, encoding=st.sampled_from(["ASCII", "BINARY", "BINARY-LITTLE-ENDIAN"]))
def test_amira_grids_are_read_back(tmp_path, cells, encoding):
    (path := tmp_path / "a.am").write_bytes(amira_grid(box_mesh(cells), encoding))
    assert_same(read_mesh(path), box_mesh(cells))


@pytest.mark.parametrize("suffix", WRITERS)
def test_written_meshes_keep_their_regions(tmp_path, suffix):
    write_mesh(path := tmp_path / f"a{suffix}", BOX)
    assert_same(read_mesh(path), BOX)


@quick
@given(seed=st.integers(0, 999))
def test_hexahedra_in_any_numbering_split_into_a_mesh_without_cracks(tmp_path, seed):
    number = np.random.default_rng(seed).permutation(27).reshape(3, 3, 3)
    nodes = np.argwhere(number >= 0)[number.ravel().argsort()].astype(float)
    ring = [(0, 0), (1, 0), (1, 1), (0, 1)]
    cubes = [
        [number[i + a, j + b, k + c] for c in (0, 1) for a, b in ring]
        for i, j, k in np.ndindex(2, 2, 2)
    ]
    meshio.Mesh(nodes, [("hexahedron", cubes)]).write(path := tmp_path / "a.vtu")
    mesh = read_mesh(path)
    assert (mesh.volumes_mm3.sum(), area(mesh)) == pytest.approx((8, 24))


def test_inverted_tetrahedra_are_turned(tmp_path):
    mixed = BOX.tetrahedra.copy()
    mixed[::3] = mixed[::3][:, [1, 0, 2, 3]]
    write_mesh(path := tmp_path / "a.vtu", replace(BOX, tetrahedra=mixed))
    assert read_mesh(path).volumes_mm3 == pytest.approx(np.full(24, 1 / 6))
    assert read_mesh_file(path).notes == ("8 inverted tetrahedra were turned",)


def test_flat_tetrahedra_are_named(tmp_path):
    tetrahedra = BOX.tetrahedra.copy()
    tetrahedra[6] = [0, 1, 3, 4]  # all at x = 0
    write_mesh(path := tmp_path / "a.vtu", replace(BOX, tetrahedra=tetrahedra))
    with pytest.raises(InputError, match="flat elements, with no volume: 7 "):
        read_mesh(path)


def test_a_nirfast_mesh_needs_no_fibres_and_labels_elements_by_their_corners(tmp_path):
    assert len(read_mesh(write_nirfast(tmp_path / "bare", BOX)).tetrahedra) == 24
    is_top = BOX.nodes_mm[:, 2] == 2
    mesh = read_mesh(write_nirfast(tmp_path / "a", BOX, 5 * is_top))
    assert np.array_equal(mesh.regions, 5 * (is_top[BOX.tetrahedra].sum(axis=1) >= 2))


GMSH_2 = """$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n4\n1 0 0 0\n2 1 0 0\n3 0 1 0\n4 0 0 1
$EndNodes\n$Elements\n2\n1 4 2 7 1 1 2 3 4\n2 4 2 8 1 1 2 3 4\n$EndElements\n"""
GMSH_4 = """$MeshFormat\n4.1 0 8\n$EndMeshFormat\n$Entities\n0 0 0 1\n1 0 0 0 1 1 1 2 7 8 0
$EndEntities\n$Nodes\n1 4 1 4\n3 1 0 4\n1\n2\n3\n4\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n$EndNodes
$Elements\n1 1 1 1\n3 1 4 1\n1 1 2 3 4\n$EndElements\n"""
ABAQUS = """*NODE\n1,0,0,0\n2,1,0,0\n3,0,1,0\n4,0,0,1\n*ELEMENT, TYPE=C3D4\n1,1,2,3,4
*ELSET, ELSET=liver\n1\n*ELSET, ELSET=lung\n1\n"""


@pytest.mark.parametrize(
    ("name", "text"), [("2.msh", GMSH_2), ("4.msh", GMSH_4), ("a.inp", ABAQUS)]
)
def test_elements_in_two_physical_groups_are_reported(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=r"ambiguous elements.*physical groups"):
        read_mesh(tmp_path / name)
    assert read_mesh_file(tmp_path / name).volumes.sum() == pytest.approx(1 / 6)


def test_a_surface_is_refused(tmp_path):
    meshio.Mesh(BOX.nodes_mm, [("triangle", BOX.boundary)]).write(path := tmp_path / "a.stl")
    with pytest.raises(InputError, match="no solid elements"):
        read_mesh(path)


@pytest.mark.parametrize("name", ["a.mphtxt", "ASCII.am", "BINARY.am", "a.vtu", "a.msh", "a.mesh"])
def test_a_mesh_cut_anywhere_is_an_error_or_whole(tmp_path, capfd, name):
    path = tmp_path / name
    if path.suffix == ".mphtxt":
        path.write_text(mphtxt(BOX.nodes_mm, BOX.tetrahedra, BOX.regions))
    elif path.suffix == ".am":
        path.write_bytes(amira_grid(BOX, path.stem))
    else:
        write_mesh(path, BOX)
    whole = path.read_bytes()
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        try:
            found = read_mesh(path)
        except InputError as error:
            assert name in str(error)
        else:
            assert_same(found, BOX)
    assert capfd.readouterr().out == ""


def test_a_header_that_promises_too_much_is_refused(tmp_path):
    (path := tmp_path / "a.am").write_bytes(amira_grid(BOX, "BINARY").replace(b"18", b"9" * 12, 1))
    with pytest.raises(InputError, match="the limit is"):
        read_mesh(path)


@pytest.mark.parametrize(("name", "kind"), [("a.msh", "ansys"), ("a.dat", None), ("a.mdpa", None)])
def test_readers_that_would_wait_for_ever_are_stopped(tmp_path, name, kind):
    meshio.Mesh(BOX.nodes_mm, [("tetra", BOX.tetrahedra)]).write(path := tmp_path / name, kind)
    assert len(read_mesh(path).tetrahedra) == 24
    whole = path.read_bytes()
    for tenth in range(1, 9):
        path.write_bytes(whole[: len(whole) * tenth // 10])
        with pytest.raises(InputError, match=name):
            read_mesh(path)


@pytest.mark.parametrize(
    "text", [GMSH_2.replace("\n4\n", "\n900000000\n"), GMSH_4.replace("1 4 1 4", "1 900000000 1 4")]
)
def test_a_gmsh_file_is_not_believed_beyond_its_size(tmp_path, text):
    (path := tmp_path / "a.msh").write_text(text)
    with pytest.raises(InputError, match="too small for a section of 900,000,000"):
        read_mesh(path)


def test_a_huge_gmsh_node_number_is_refused_before_it_is_allocated(tmp_path):
    (path := tmp_path / "a.msh").write_text(
        "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n1\n2000000000 0 0 0\n$EndNodes\n"
    )
    with pytest.raises(InputError, match="numbered up to 2,000,000,000"):
        read_mesh(path)


@pytest.mark.parametrize(("version", "number"), [("4.0", "<i4"), ("4.1", "<u8")])
def test_so_is_one_in_a_binary_gmsh_file(tmp_path, version, number):
    mesh = meshio.Mesh(BOX.nodes_mm, [("tetra", BOX.tetrahedra)])
    meshio.gmsh.write(path := tmp_path / "a.msh", mesh, version, binary=True)
    assert len(read_mesh(path).tetrahedra) == 24
    whole = path.read_bytes()
    seventh, huge = (np.array(value, number).tobytes() for value in (7, 2_000_000_000))
    path.write_bytes(whole.replace(seventh, huge, 1))
    with pytest.raises(InputError, match="numbered up to 2,000,000,000"):
        read_mesh(path)
