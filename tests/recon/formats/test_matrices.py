import h5py
import numpy as np
import pytest
from scipy import io, sparse

from recon.errors import InputError
from recon.formats.matrices import read_system

A = np.array([[1.0, 0, 2], [0, 0, 3], [4, 5, 0], [0, 6, 0]])
Y = np.array([1.0, 2, 3, 4])


def save_v73(path, matrix):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["y"] = Y[None]
        if sparse.issparse(matrix):
            group = file.create_group("A")
            group.attrs["MATLAB_sparse"] = matrix.shape[0]
            group.update(data=matrix.data, ir=matrix.indices, jc=matrix.indptr)
        else:
            file["A"] = matrix.T


@pytest.mark.parametrize("matrix", [A, sparse.csc_array(A)])
@pytest.mark.parametrize(
    "save",
    [
        save_v73,
        lambda path, matrix: io.savemat(path, {"A": matrix, "y": Y, "note": "day 2", "n": 3}),
        lambda path, matrix: io.savemat(path, {"s": {"A": matrix, "y": Y}}, do_compression=True),
    ],
)
def test_matlab_files_of_both_versions(tmp_path, save, matrix):
    save(path := tmp_path / "a.mat", matrix)
    found, data = read_system(str(path))
    assert np.array_equal(found, A)
    assert np.array_equal(data, Y)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="cut short"):
        read_system(f"{path}", f"{path}")


def test_numpy_files(tmp_path):
    sparse.save_npz(tmp_path / "A.npz", sparse.csr_array(A))
    np.save(tmp_path / "y.npy", Y)
    found, data = read_system(str(tmp_path / "A.npz"), str(tmp_path / "y.npy"))
    assert np.array_equal(found, A)
    assert np.array_equal(data, Y)


def test_a_choice_between_variables_is_left_to_the_user(tmp_path):
    np.savez(path := tmp_path / "a.npz", A=A, clean=Y, noisy=Y + 1)
    with pytest.raises(InputError, match=r"more than one vector.*clean, noisy.*a.npz:clean"):
        read_system(str(path))
    assert read_system(f"{path}:A", f"{path}:noisy")[1].tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"A": A, "y": Y[:3]}, r"matrix's 4 rows. It holds A \(4, 3\), y \(3,\)"),
        ({"A": np.where(A == 3, np.nan, A), "y": Y}, r"not finite at \(2, 3\)"),
        ({"A": A * 1j, "y": Y}, "complex"),
        ({"A": np.array([print, print])}, "not a MATLAB or NumPy file"),
    ],
)
def test_faults_are_named(tmp_path, arrays, message):
    np.savez(path := tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_system(str(path))


def test_a_sparse_matrix_too_large_to_fill_is_refused(tmp_path):
    sparse.save_npz(path := tmp_path / "A.npz", sparse.eye_array(100_000, format="csr"))
    with pytest.raises(InputError, match="entries, and the limit is"):
        read_system(str(path))
