import numpy as np
import pytest
from bodies import ball, cylinder, uniform_body
from scipy import ndimage
from scipy.spatial import KDTree

from recon.anatomy.body import anatomy_from_labels
from recon.anatomy.distance import REACH_VOXELS, distance_to
from recon.anatomy.lattice import mesh_anatomy, tissue_shares
from recon.anatomy.mesh import area_vectors_mm2
from recon.anatomy.skin import sample_skin
from recon.anatomy.tissue import Optics, Tissue
from recon.errors import InputError
from recon.volume import Volume

TISSUES = [Tissue(name, Optics(0.02, 1.0)) for name in ("outer", "middle", "inner")]


@pytest.fixture(scope="module")
def mesh():
    return mesh_anatomy(cylinder(), 2000)


def test_the_mesh_fills_the_body_and_is_closed(mesh):
    assert mesh.volumes_mm3.min() > 0
    assert mesh.volumes_mm3.sum() == pytest.approx(np.pi * 10**2 * 30, rel=0.02)
    triangles_mm = mesh.nodes_mm[mesh.boundary]
    enclosed_mm3 = np.sum(area_vectors_mm2(triangles_mm) * triangles_mm[:, 0]) / 3
    assert enclosed_mm3 == pytest.approx(mesh.volumes_mm3.sum())
    assert np.median(np.abs(cylinder().skin.at(triangles_mm))) < 0.01


def test_organs_keep_their_volumes(mesh):
    ellipsoid = 4 / 3 * np.pi
    heart, bone, lungs, liver = 12 * ellipsoid, 67.5 * np.pi, 75 * ellipsoid, 72 * ellipsoid
    volumes_mm3 = mesh.volumes_mm3 @ tissue_shares(mesh, cylinder())
    assert volumes_mm3[1:] == pytest.approx([heart, bone, lungs, liver], rel=0.08)


@pytest.mark.parametrize("corners", [1, 2, 3, 4], ids=["nodes", "edges", "faces", "insides"])
def test_points_are_located_wherever_in_an_element_they_lie(mesh, corners):
    points_mm = mesh.nodes_mm[mesh.tetrahedra[:, :corners]].mean(axis=1)
    interpolation = mesh.interpolation(points_mm, tolerance=1e-9)
    assert np.allclose(interpolation @ mesh.nodes_mm, points_mm, atol=1e-8)


def test_a_point_just_outside_is_located_and_one_far_outside_is_not(mesh):
    skin_mm = sample_skin(cylinder(), 2.0)
    skin_mm = skin_mm[np.abs(skin_mm[:, 2] - 15) < 13]
    outward = cylinder().normals(skin_mm)
    for to_nodes in (mesh.interpolation, mesh.skin_interpolation):
        placed_mm = to_nodes(skin_mm + 0.05 * outward) @ mesh.nodes_mm
        assert np.linalg.norm(placed_mm - skin_mm, axis=1).max() < 0.7
    for distance_mm in (3, 1e6):
        tetrahedra, weights = mesh.locate(skin_mm + distance_mm * outward)
        assert (tetrahedra == -1).all() and not weights.any()


def test_three_nested_regions_survive():
    radii_mm = 0.25 * np.linalg.norm(np.indices((70, 70, 70)) - 34.5, axis=0)
    labels = (radii_mm < 8).astype(np.uint8) + (radii_mm < 5.5) + (radii_mm < 3)
    mesh = mesh_anatomy(anatomy_from_labels(Volume(labels, np.zeros(3), 0.25), TISSUES))
    volumes_mm3 = np.bincount(mesh.regions, mesh.volumes_mm3)[1:]
    assert volumes_mm3 == pytest.approx(-np.diff([8**3, 5.5**3, 3**3, 0]) * 4 / 3 * np.pi, rel=0.06)


def test_a_rough_body_with_a_cavity_gives_sound_elements():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(60, 60, 60)), 1.5)
    radii = np.linalg.norm(np.indices(noise.shape) - 30, axis=0)
    labels = ((radii + 30 * noise < 22) & (radii > 5)).astype(np.uint8)
    anatomy = anatomy_from_labels(Volume(labels, np.zeros(3), 0.3), TISSUES)
    mesh = mesh_anatomy(anatomy, 2000)
    assert anatomy.contains(np.array([[9.0, 9, 9]]))
    assert mesh.volumes_mm3.min() > 0.01 * mesh.volumes_mm3.mean()
    assert mesh.volumes_mm3.sum() == pytest.approx(anatomy.volume_mm3, rel=0.03)


@pytest.mark.parametrize("filled, message", [(0, "no tissue"), (1, "too thin")])
def test_labels_without_a_body_are_refused(filled, message):
    labels = filled * np.eye(20, dtype=np.uint8)[:, :, None]
    with pytest.raises(InputError, match=message):
        anatomy_from_labels(Volume(labels, np.zeros(3), 0.25), TISSUES)


def test_a_flat_body_is_meshed():
    slab = uniform_body("box = { center = [0, 0, 0], size = [30, 30, 2] }", 0.02, 1)
    assert mesh_anatomy(slab).volumes_mm3.sum() == pytest.approx(1800, rel=0.03)


def test_skin_points_lie_evenly_on_the_skin_and_know_its_normal():
    anatomy = ball(6, 0.05, 1)
    points_mm = sample_skin(anatomy, 1.0)
    assert np.linalg.norm(points_mm, axis=1) == pytest.approx(6, abs=0.01)
    assert anatomy.normals(points_mm) == pytest.approx(points_mm / 6, abs=0.01)
    assert len(points_mm) == pytest.approx(4 * np.pi * 6**2, rel=0.25)
    assert KDTree(points_mm).query(points_mm, k=[2])[0].min() > 0.8


def test_distances_are_those_of_scipy_within_the_reach():
    mask = np.random.default_rng(0).random((40, 30, 7)) < 0.001
    expected = np.minimum(ndimage.distance_transform_edt(~mask), REACH_VOXELS)
    assert np.allclose(distance_to(mask), expected)
