"""The tutorial's study as it is printed, from raw frames, against the twin's truth."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas
import pytest
from command_line import lumitomo

from instrument.settings.protocol.files import load_protocol
from instrument.simulation.mounting import subject_animal

PAGE = Path(__file__).parents[4] / "docs" / "tutorial.md"
DAYS = np.array([0, 3, 6])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    blocks = dict(re.findall(r"^```(\w+)\n(.*?)^```", PAGE.read_text("utf-8"), re.M | re.S))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("tutorial"))
        Path("tumours.toml").write_text(blocks["toml"], "utf-8")
        commands = blocks["sh"].splitlines()
        assert len(commands) <= 5
        for line in commands:
            run = lumitomo(*shlex.split(line)[1:])
            assert run.status == 0, f"{line}\n{run.err}"
    return folder


@pytest.fixture(scope="module")
def tidy(folder):
    return pandas.read_csv(folder / "results/tidy.csv", encoding="utf-8-sig")


@pytest.fixture(scope="module")
def tumours(folder, tidy):
    """For each true tumour: the rows of the lesion nearest it on day 0, and its true growth."""
    pairs = []
    for subject in load_protocol(folder / "tumours.toml").subjects:
        own = tidy[(tidy.subject == subject.id) & (tidy.kind == "lesion")]
        first = own[own.days == 0]
        for stated, true in zip(
            subject.simulated.lesions, subject_animal(subject).lesions, strict=True
        ):
            name = first.region.iloc[apart_mm(first, true.center_mm).argmin()]
            growth = 2 ** (DAYS / stated.doubling_days)
            pairs.append((own[own.region == name], true.center_mm, growth))
    return pairs


def apart_mm(rows, center_mm):
    return np.linalg.norm(rows[["x_mm", "y_mm", "z_mm"]].to_numpy() - center_mm, axis=1)


def test_it_ends_in_a_table_and_a_figure(folder, tidy):
    assert tidy.time_point.unique().tolist() == ["day 0", "day 3", "day 6"]
    assert tidy.group.unique().tolist() == ["control", "treated"]
    assert (tidy[tidy.region == "liver"].status == "detected").all()
    assert (folder / "results/figures/groups.pdf").read_bytes().startswith(b"%PDF")


def test_tumours_keep_their_names(tumours):
    for rows, center_mm, _ in tumours:
        print(rows.subject.iloc[0], rows.region.iloc[0], apart_mm(rows, center_mm).round(2), "mm")
        assert rows.status.tolist() == 3 * ["detected"]
        assert apart_mm(rows, center_mm).max() < 2


def test_fold_changes_are_within_a_fifth_at_the_median(tumours):
    errors = np.array([(rows.fold_change / growth - 1)[1:] for rows, _, growth in tumours])
    print(f"Fold changes are off by\n{errors.round(3)}\nMedian {np.median(np.abs(errors)):.1%}")
    assert np.median(np.abs(errors)) < 0.2


def test_all_lesions_together_grow_as_the_tumours_do(tidy):
    last = tidy[(tidy.region == "all lesions") & (tidy.time_point == "day 6")]
    true = (4 + 8 * 0.8**3) / (1 + 0.8**3), (2**0.5 + 0.25) / 2
    assert last.fold_change.tolist() == pytest.approx(true, rel=0.2)
