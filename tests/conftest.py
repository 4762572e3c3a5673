import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keep calibrations, doses and locks out of the user's own folders."""
    os.environ["LUMITOMO_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def shared():
    """Other people's data, which lies beside the checkout when it is there at all."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the reference data are absent")
    return folder
