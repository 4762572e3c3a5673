import nibabel
import numpy as np
import pytest
import tifffile
from foreign_files import amira_lattice, quick
from hypothesis import given
from hypothesis import strategies as st

from recon.errors import InputError
from recon.formats.labels import read_labels

LABELS = np.zeros((6, 7, 8), np.uint8)
LABELS[1:4, 2:6, 3:] = 1
LABELS[2, 3, 4] = 9


@quick
@given(
    shape=st.tuples(*[st.integers(2, 9)] * 3),
    filled=st.sampled_from([0, 0.02, 0.9]),
    storage=st.sampled_from(
        [
            ("u1", "ASCII", None),
            ("u2", "BINARY", None),
            ("u2", "BINARY-LITTLE-ENDIAN", "HxZip"),
            ("u1", "BINARY-LITTLE-ENDIAN", "HxByteRLE"),
        ]
    ),
)
def test_amira_label_fields_are_read_back(tmp_path, shape, filled, storage):
    random = np.random.default_rng(0)
    values = (random.choice([1, 10, 64, 200], shape) * (random.random(shape) < filled)).astype(
        storage[0]
    )
    (path := tmp_path / "a.am").write_bytes(amira_lattice(values, *storage[1:]))
    found, affine = read_labels(path)
    assert np.array_equal(found, values)
    assert affine @ [1, 1, 1, 1] == pytest.approx([1.5, 3, 5, 1])


def test_amira_units_are_obeyed(tmp_path):
    data = amira_lattice(LABELS, parameters='Units {\n Coordinates "cm"\n}')
    (path := tmp_path / "a.am").write_bytes(data)
    assert read_labels(path).affine[:3, 3] == pytest.approx([10, 20, 30])


def test_nifti_in_metres_with_labels_as_floats(tmp_path):
    image = nibabel.Nifti1Image(LABELS[..., None].astype("f4"), np.diag([-2e-4, 2e-4, 4e-4, 1]))
    image.header.set_xyzt_units("meter")
    nibabel.save(image, path := tmp_path / "a.nii.gz")
    values, affine = read_labels(path)
    assert values.dtype.kind == "u"
    assert np.array_equal(values, LABELS)
    assert np.diag(affine) == pytest.approx([-0.2, 0.2, 0.4, 1])


IMAGEJ = {"imagej": True, "resolution": (0.01, 0.005)}
IMAGEJ["metadata"] = {"axes": "ZYX", "spacing": 300, "unit": "micron"}
OME = {"ome": True, "metadata": {"axes": "ZYX"}}
OME["metadata"] |= {"PhysicalSizeX": 100, "PhysicalSizeY": 200, "PhysicalSizeZ": 300}


@pytest.mark.parametrize("style", [IMAGEJ, OME])
def test_tiff_stacks_give_their_voxel_size(tmp_path, style):
    tifffile.imwrite(path := tmp_path / "a.tif", LABELS.T, **style)
    values, affine = read_labels(path)
    assert np.array_equal(values, LABELS)
    assert np.diag(affine) == pytest.approx([0.1, 0.2, 0.3, 1])


def test_a_tiff_without_a_voxel_size_is_not_guessed(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", LABELS.T)
    with pytest.raises(InputError, match="--voxel"):
        read_labels(path)
    assert read_labels(path, voxel_mm=0.2).affine[0, 0] == 0.2


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_a_grey_level_image_is_refused(tmp_path, dtype):
    body = np.pad(np.random.default_rng(0).normal(100, 12, (20, 20, 20)), 10)
    nibabel.save(nibabel.Nifti1Image(body.astype(dtype), np.eye(4)), path := tmp_path / "ct.nii")
    with pytest.raises(InputError, match=r"not a label volume.*grey-level"):
        read_labels(path)


def test_an_atlas_of_hundreds_of_labels_is_not_grey(tmp_path):
    atlas = np.kron(np.arange(343, dtype="i2").reshape(7, 7, 7), np.ones((5, 5, 5), "i2"))
    nibabel.save(nibabel.Nifti1Image(atlas, np.eye(4)), path := tmp_path / "a.nii")
    assert read_labels(path).values.max() == 342


@pytest.mark.parametrize(
    "name", ["a.nii", "a.nii.gz", "HxZip.am", "HxByteRLE.am", "a.tif", "ij.tif", "pages.tif"]
)
def test_labels_cut_anywhere_are_an_error_or_whole(tmp_path, name):
    path = tmp_path / name
    if path.suffix == ".am":
        path.write_bytes(amira_lattice(LABELS, codec=path.stem))
    elif name == "pages.tif":
        for page in LABELS.T:
            tifffile.imwrite(path, page, append=True, metadata=None)
    elif path.suffix == ".tif":
        tifffile.imwrite(path, LABELS.T, **(IMAGEJ if path.stem == "ij" else {}))
    else:
        nibabel.save(nibabel.Nifti1Image(LABELS, np.eye(4)), path)
    whole = path.read_bytes()
    for length in range(0, len(whole), len(whole) // 60):
        path.write_bytes(whole[:length])
        try:
            found = read_labels(path, voxel_mm=1).values
        except InputError as error:
            assert name in str(error)
        else:
            assert np.array_equal(found, LABELS)


@pytest.mark.parametrize(("side", "message"), [(30_000, "the limit is"), (900, "too small")])
def test_a_huge_volume_is_refused_from_its_header(tmp_path, side, message):
    header = nibabel.Nifti1Header()
    header.set_data_shape((side,) * 3)
    (path := tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(100))
    with pytest.raises(InputError, match=message):
        read_labels(path)
