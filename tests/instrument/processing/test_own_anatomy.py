"""A CT from another scanner in a model file, and labels that go out to a viewer and come back."""

import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from command_line import lumitomo
from made_up import CENTER_MM, made_up_outcome
from mouse_cts import digimouse, on_a_bed, renumbered, write_dicom, write_nifti
from nibabel.affines import apply_affine
from scipy.spatial.transform import Rotation
from twin_scans import scan

from instrument.processing.body import find_body, model_for_scan
from instrument.processing.scan import reconstruct_scan
from instrument.reporting.label_export import write_labels
from instrument.scanfile.reader import Scan
from instrument.settings.protocol.model import Xlct
from instrument.simulation.twin import mouse as generated
from instrument.simulation.twin.animal import Animal
from instrument.simulation.twin.mouse import grow_mouse
from instrument.simulation.twin.phantoms import load_phantom
from instrument.simulation.twin.scene import Twin
from instrument.storage.result_file import read_result, write_result
from recon.anatomy.tissue import Optics, Tissue
from recon.ct.spectrum import WATER_MU_PER_MM
from recon.errors import InputError
from recon.formats.model_file import read_model, read_model_whole
from recon.metrics import Sphere
from recon.segmentation.atlas import TISSUES, label_of
from recon.segmentation.corrected import CorrectedLabels, apply_corrections
from recon.segmentation.outline import find_outline
from recon.segmentation.placement import LabelledModel
from recon.volume import Volume

SPHERE = Sphere((5, -3, -8), 1.0)


@pytest.fixture(scope="module")
def ct():
    return on_a_bed(renumbered(grow_mouse(np.random.default_rng(3)).labels, generated.TISSUES))[0]


def model_in(folder, text):
    (folder / "model.toml").write_text(text, encoding="utf-8")
    return folder / "model.toml"


def test_a_ct_alone_is_a_model_as_nifti_and_as_dicom(ct, tmp_path):
    write_nifti(tmp_path / "ct.nii", ct)
    write_dicom(tmp_path / "slices", ct)
    nifti = read_model(model_in(tmp_path, 'ct = "ct.nii"'))
    dicom = read_model(
        model_in(tmp_path, 'ct = "slices"\ntissue.Lungs.emission = { mua = 0.1, musp = 2 }')
    )
    points_mm = np.array([[0, -1, -7], [4, 1.5, 0], [5, 4, -19], [0, -11, -7.0]])
    for anatomy in nifti, dicom:
        assert anatomy.is_rough
        assert anatomy.labels.nearest(points_mm).tolist() == [5, 4, 7, 0]
    assert dicom.tissues[3] == Tissue("lung", Optics(0.1, 2))


def test_the_exports_of_a_table_on_a_dicom_series_overlay_it(ct, tmp_path, monkeypatch):
    """The probe is put on the series' one brightest voxel."""
    monkeypatch.chdir(tmp_path)
    marked = replace(ct, values=ct.values.copy())
    marked.values[*np.rint((CENTER_MM - ct.origin_mm) / ct.voxel_mm).astype(int)] = 9000
    write_dicom(tmp_path / "slices", marked)
    Path("flux.csv").write_text("x_mm,y_mm,z_mm,flux_nw_per_mm2\n0,8,0,1\n", encoding="utf-8")
    monkeypatch.setattr(
        "instrument.processing.tables.reconstruct", lambda *_: made_up_outcome(ct=None)
    )
    model = model_in(tmp_path, 'ct = "slices"')
    run = lumitomo("recon", "--model", model, "--flux", "flux.csv", "--out", "r", "--json")
    assert run.status == 0, run.err
    for name, *flags in ["probe.nii.gz"], ["dicom"], ["labels", "--labels"]:
        assert lumitomo("convert", "r/result.h5", name, *flags).status == 0

    in_series = pytest.approx(brightest_in_dicom("slices"), abs=ct.voxel_mm)
    image = nibabel.load("probe.nii.gz")
    peak = brightest(image.get_fdata())
    assert run.json["sources"][0]["center_mm"] == in_series
    assert apply_affine(image.affine, peak) == in_series
    assert apply_affine(image.get_qform(), peak) * (-1, -1, 1) == in_series
    assert (
        SimpleITK.ReadImage("probe.nii.gz").TransformContinuousIndexToPhysicalPoint(peak)
        == in_series
    )
    assert brightest_in_dicom("dicom/probe") == in_series

    labels, drawn = (
        read_result(Path("r/result.h5")).anatomy.labels,
        nibabel.load("labels/labels.nii.gz"),
    )
    assert drawn.affine[:3, 3] * (-1, -1, 1) == pytest.approx(labels.origin_mm)
    again = read_model_whole(Path("labels/model.toml"))
    assert again.space == "LPS"
    assert again.anatomy.contains(np.array([CENTER_MM])).all()


def brightest(values):
    return np.argwhere(values > 0.999 * values.max()).mean(axis=0)


def brightest_in_dicom(folder):
    """In LPS, by the standard's equation C.7.6.2.1-1."""
    slices = [pydicom.dcmread(path) for path in Path(folder).iterdir()]
    slices.sort(key=lambda each: each.ImagePositionPatient[2])
    level, row, column = brightest(np.array([each.pixel_array for each in slices]))
    first, last = (np.array(slices[end].ImagePositionPatient) for end in (0, -1))
    across, down = np.reshape(slices[0].ImageOrientationPatient, (2, 3))
    down_mm, across_mm = slices[0].PixelSpacing
    corner_mm = first + (last - first) * level / (len(slices) - 1)
    return corner_mm + across * across_mm * column + down * down_mm * row


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('ct = "absent.nii"', "absent.nii"),
        ('ct = "a.nii"\nlabels = "a.nii"', "give one of"),
        ('ct = "a.nii"\ntissue.livr = {}', "gives no tissue livr"),
        ('ct = "a.nii"\ntissue.liver.label = 5', "take no label"),
        ('ct = "a.nii"\nspace = "LPS"', "space is for labels"),
        ('labels = "a.nii"', "tissue is missing"),
    ],
)
def test_a_wrong_model_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_model(model_in(tmp_path, text))


def test_a_table_s_rows_under_the_bed_are_not_used(shared, tmp_path):
    living = shared / "living"
    write_nifti(tmp_path / "ct.nii", on_a_bed(digimouse(shared))[0])
    model = model_in(tmp_path, 'ct = "ct.nii"')
    flux, spectrum = living / "flux" / "blt-one-00.csv", living / "blt_spectrum.csv"
    run = lumitomo(
        "recon", "--model", model, "--flux", flux, "--spectrum", spectrum, "--out", tmp_path / "r"
    )
    assert run.status == 0, run.err
    used_mm = read_result(tmp_path / "r" / "result.h5").measurement.points_mm
    all_mm = np.loadtxt(flux, delimiter=",", skiprows=1)[:, :3]
    assert used_mm[:, 1].min() > all_mm[:, 1].min() + 1
    assert len(used_mm) > 0.7 * len(all_mm)


@pytest.mark.parametrize("turn_deg", [(0, 0, 40), (180, 0, 110)], ids=["head up", "head down"])
def test_simpleitk_finds_a_lopsided_mouse_s_lump_on_its_left(ct, tmp_path, turn_deg):
    """From the CT alone, through the axes that are found in it, to the exported files."""
    x, y, z = ct.axes_mm
    lumpy = replace(ct, values=np.where((x - 8) ** 2 + y**2 + (z + 20) ** 2 < 2, 5000, ct.values))
    mounted = Volume(np.zeros((130, 130, 130), np.float32), np.full(3, -64.5 * 0.3), 0.3)
    to_mouse = Rotation.from_euler("xyz", turn_deg, degrees=True).as_matrix()
    points_mm = np.stack(np.broadcast_arrays(*mounted.axes_mm), axis=-1) @ to_mouse - (0, 0, 8)
    mounted.values[:] = WATER_MU_PER_MM * (1 + lumpy.at(points_mm) / 1000)
    beam = SimpleNamespace(field_radius_mm=0, source_to_axis_mm=1, half_field_mm=(19, 19))
    body = find_body(mounted, beam, None, tuple(map(Tissue, TISSUES)))
    result = made_up_outcome(ct=mounted, anatomy=body.anatomy, animal_axes=body.animal_axes)
    write_result(tmp_path / "result.h5", result)
    for name, flag in ("labels", "--labels"), ("dicom", "--ct"):
        assert lumitomo("convert", tmp_path / "result.h5", tmp_path / name, flag).status == 0

    def middle_lps(image, wanted):
        index = np.argwhere(wanted(SimpleITK.GetArrayFromImage(image).T)).mean(axis=0)
        return np.array(image.TransformContinuousIndexToPhysicalPoint(index))

    labels = SimpleITK.ReadImage(tmp_path / "labels" / "labels.nii.gz")
    lungs = middle_lps(labels, lambda values: values == label_of("lung"))
    slices = SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(tmp_path / "dicom" / "ct")
    for files in slices, tmp_path / "labels" / "ct.nii.gz":
        lump = middle_lps(SimpleITK.ReadImage(files), lambda values: values > 0.9 * values.max())
        assert lump - lungs == pytest.approx([8, -2, -20.5], abs=2)
    assert (middle_lps(labels, lambda values: values == label_of("stomach")) - lungs)[0] > 3


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A mouse's scan, its result, and the folder of its labels."""
    folder = tmp_path_factory.mktemp("corrections")
    twin = Twin(Animal(load_phantom("mouse", 2), [SPHERE]))
    path = scan(twin, Xlct(views=60, optical_views=4), folder / "scan")
    write_result(folder / "result.h5", result := reconstruct_scan(path))
    run = lumitomo("convert", folder / "result.h5", folder / "labels", "--labels")
    assert run.status == 0, run.err
    return path, result, folder / "labels"


def test_labels_that_a_viewer_saved_unchanged_give_the_unchanged_result(exported, tmp_path):
    path, before, labels = exported
    shutil.copytree(labels, copy := tmp_path / "labels")
    image = SimpleITK.DICOMOrient(SimpleITK.ReadImage(labels / "labels.nii.gz"), "SLA")
    SimpleITK.WriteImage(SimpleITK.Cast(image, SimpleITK.sitkInt16), copy / "labels.nii.gz")
    run = lumitomo("recon", path, "--model", copy / "model.toml", "--out", tmp_path / "again")
    assert run.status == 0, run.err
    after = read_result(tmp_path / "again" / "result.h5")
    assert np.array_equal(after.anatomy.labels.values, before.anatomy.labels.values)
    assert after.sources == before.sources
    assert after.provenance["anatomy"] == "model.toml"


def test_a_painted_organ_and_an_erased_flank_are_taken_over(exported, tmp_path):
    path, before, labels = exported
    shutil.copytree(labels, copy := tmp_path / "labels")
    image, grid = nibabel.load(labels / "labels.nii.gz"), before.anatomy.labels
    values, (x, y, z) = np.asarray(image.dataobj).copy(), grid.axes_mm
    values[x**2 + y**2 + z**2 < 9] = 20
    values[(x + 12) ** 2 + y**2 + z**2 < 25] = 0
    nibabel.Nifti1Image(values, image.affine).to_filename(copy / "labels.nii.gz")
    with (copy / "model.toml").open("a") as file:
        file.write("[tissue.tumour]\nlabel = 20\n")
    with Scan(path) as stored:
        started = stored.header.started
    drawn = model_for_scan(copy / "model.toml", started)
    assert isinstance(drawn, CorrectedLabels)
    outline = find_outline(before.ct, 15)
    found, redrawn, _ = apply_corrections(drawn, outline)
    assert drawn.tissues[found.nearest(np.zeros((1, 3)))[0] - 1].name == "tumour"
    erased_mm, far_mm = np.array([[-9.0, 0, 0]]), np.array([[10.0, 0, 0]])
    assert outline.skin.at(erased_mm) < 0 < redrawn.skin.at(erased_mm)
    assert redrawn.holder.at(erased_mm) < 0
    assert redrawn.skin.at(far_mm) == outline.skin.at(far_mm)
    another_scan = started.replace(year=2001)
    assert isinstance(model_for_scan(copy / "model.toml", another_scan), LabelledModel)


def test_odd_names_and_measured_optics_survive_the_export(tmp_path):
    anatomy = made_up_outcome().anatomy
    odd = Tissue('fötal "liver"\n1', Optics(0.03, 1.1, 620.0), Optics(0.04, 1.2), 0.05)
    tissues = (odd, *anatomy.tissues[1:])
    write_labels(tmp_path / "out", made_up_outcome(anatomy=replace(anatomy, tissues=tissues)))
    assert read_model(tmp_path / "out" / "model.toml").tissues == tissues
    slicer, snap = (
        (tmp_path / "out" / name).read_text("utf-8").splitlines()
        for name in ("slicer.ctbl", "itk-snap.label")
    )
    assert slicer[0].startswith("# Color table file")
    assert slicer[3] == "1 fötal__liver__1 150 160 178 255"
    assert snap[2] == '1 150 160 178 1 1 1 "fötal__liver__1"'
