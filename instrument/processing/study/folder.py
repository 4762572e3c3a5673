"""The files of a study's folder: its tables, its figures, and the report that shows them."""

import base64
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from instrument.processing.study import tables
from instrument.processing.study.details import DETAILS_NAME
from instrument.processing.study.model import Study
from instrument.processing.study.pictures import days_figure
from instrument.processing.study.plots import animal_figure, groups_figure, organs_figure
from instrument.processing.study.visits import grouped
from instrument.reporting.exports import write_csv
from instrument.reporting.figure_file import KINDS
from instrument.reporting.report.page import TEMPLATES, imprint
from instrument.storage.folders import path_safe
from instrument.storage.names import REPORT_NAME
from recon.errors import InputError
from recon.figures.paper import SCREEN_DPI, figure_bytes

FIGURES_FOLDER = "figures"
TIDY_NAME, WIDE_NAME, GROUPS_NAME = "tidy.csv", "wide.csv", "groups.csv"
TABLES: dict[str, Callable[[Study], list[tables.Row]]] = {
    TIDY_NAME: tables.tidy_rows,
    WIDE_NAME: tables.wide_rows,
    GROUPS_NAME: tables.group_rows,
    DETAILS_NAME: tables.details_rows,
}


def check_formats(formats: Sequence[str]) -> list[str]:
    kinds = [
        each.lower().lstrip(".") for each in ([formats] if isinstance(formats, str) else formats)
    ]
    if unknown := [each for each in kinds if each not in KINDS]:
        raise InputError(f"there is no format {unknown[0]!r}. There are: {', '.join(KINDS)}")
    return kinds


def save_study(folder: Path, study: Study, formats: Sequence[str]) -> None:
    figures = _Figures(folder / FIGURES_FOLDER, check_formats(formats))
    if taken := [
        name for name in (*TABLES, REPORT_NAME, FIGURES_FOLDER) if (folder / name).exists()
    ]:
        raise InputError(f"{folder}: holds {taken[0]} already, and that is never overwritten.")
    figures.folder.mkdir(parents=True)
    for name, rows_of in TABLES.items():
        rows = rows_of(study)
        write_csv(folder / name, list(rows[0]) if rows else [], (list(r.values()) for r in rows))

    def suffix(series: str) -> str:
        return series if len(study.units) > 1 else ""

    overviews = []
    for series, unit in study.units.items():
        drawn = {"groups": groups_figure(study, series), "organs": organs_figure(study, series)}
        shown = [figures.add(each, name, suffix(series)) for name, each in drawn.items() if each]
        means = [each for each in study.means if each.series == series]
        overviews.append({"series": series, "unit": unit, "figures": shown, "means": means})
    courses, animals = grouped(study.observations, lambda o: (o.visit.subject, o.visit.series)), []
    for animal in study.animals:
        parts = []
        for series in study.units:
            if own := courses.get((animal.subject, series)):
                drawn = {
                    "days": days_figure(study, animal, own),
                    "course": animal_figure(study, own),
                }
                shown = [
                    figures.add(each, animal.subject, suffix(series), name)
                    for name, each in drawn.items()
                    if each
                ]
                parts.append({"figures": shown, "observations": own})
        animals.append({"animal": animal, "parts": parts})
    page = TEMPLATES.from_string(Path(__file__).with_name("study.html").read_text("utf-8")).render(
        study=study,
        overviews=overviews,
        animals=animals,
        tables=tables,
        **imprint(),
    )
    (folder / REPORT_NAME).write_text(page, "utf-8", "replace")


class _Figures:
    def __init__(self, folder: Path, kinds: Sequence[str]) -> None:
        self.folder, self._kinds = folder, kinds
        self._taken: set[str] = set()

    def add(self, figure: Figure, *words: str) -> dict[str, Any]:
        """Save it in each format, and give what the report needs to show it."""
        stem = name = "-".join(path_safe(word) for word in words if word).strip("-")
        while name.casefold() in self._taken:
            name = f"{stem}-{len(self._taken)}" if name == stem else f"{name}x"
        self._taken.add(name.casefold())
        contents = {kind: figure_bytes(figure, kind) for kind in self._kinds}
        for kind, content in contents.items():
            (self.folder / f"{name}.{kind}").write_bytes(content)
        png = contents.get("png") or figure_bytes(figure, "png", SCREEN_DPI)
        return {
            "png": base64.b64encode(png).decode(),
            "width_in": figure.get_figwidth(),
            "files": {kind: f"{FIGURES_FOLDER}/{name}.{kind}" for kind in contents},
        }
