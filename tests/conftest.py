import os
from pathlib import Path

import pytest
from computers import own_computer

# The workers share the cores, so the threads of BLAS would only spin against each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Or each of the many processes that the tests start would compile the sources again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# The longest file starts first. The other worker begins with those that wait in real time, which
# leaves the first both cores, and lets it compile numba's kernels for the two of them.
FIRST_FILES = (
    *("test_tutorial.py", "test_processes.py", "test_resume.py", "test_scanning.py"),
    *("test_contracts.py", "test_ports.py", "test_acquire.py", "test_console.py", "test_demo.py"),
    *("test_own_anatomy.py", "test_reconstruct.py", "test_examples.py", "test_living.py"),
    *("test_stillness.py", "test_uncorrected.py"),
)


def pytest_collection_modifyitems(items):
    """The short files come last, so that no worker is left alone with a long one."""
    ranks = {name: rank for rank, name in enumerate(FIRST_FILES)}
    items.sort(key=lambda item: ranks.get(item.path.name, len(ranks)))


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keep off the computer's own calibrations, doses and locks, or `off` would stop real scans."""
    os.environ["LUMITOMO_HOME"] = str(tmp_path_factory.mktemp("home"))
    with own_computer(tmp_path_factory.mktemp("computer")):
        yield


@pytest.fixture
def computer(tmp_path, monkeypatch):
    """A new computer with no LUMITOMO_HOME, and a way to change account."""

    def log_in(account):
        monkeypatch.setattr("platformdirs.user_data_path", lambda _: tmp_path / account)
        return tmp_path / account

    monkeypatch.delenv("LUMITOMO_HOME")
    log_in("first-account")
    with own_computer(tmp_path):
        yield log_in


@pytest.fixture(scope="session")
def shared():
    """Other people's data, which lies beside the checkout when it is there at all."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the reference data are absent")
    return folder
