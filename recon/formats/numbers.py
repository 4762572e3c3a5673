"""Numbers written with a decimal point or a decimal comma."""

import re
import unicodedata

import numpy as np

from recon.arrays import Floats

_NUMBER = r"[+-]?(([1-9]\d{{0,2}}([{group} ']\d{{3}})+|\d+)({mark}\d*)?|{mark}\d+)(e[+-]?\d+)?"
WITH_POINT = re.compile(_NUMBER.format(mark=r"\.", group=","))
WITH_COMMA = re.compile(_NUMBER.format(mark=",", group="."))
_PLAIN_SIGNS = str.maketrans("−–d\N{RIGHT SINGLE QUOTATION MARK}", "--e'")
_FROM_POINT = str.maketrans("", "", ", '")
_FROM_COMMA = str.maketrans(",", ".", ". '")


class BadNumberError(ValueError):
    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index


def parse_numbers(cells: list[str], allow_nan: bool) -> Floats:
    try:
        values = np.array(_with_points(cells), dtype=float)
    except ValueError:
        values = _parse_as_typed(cells)
    finite = np.isfinite(values) | (allow_nan & np.isnan(values))
    if not finite.all():
        raise _not_a_number(cells, int(np.argmin(finite)))
    return values


def _with_points(cells: list[str]) -> list[str]:
    """The quick way through a table that has only decimal commas."""
    if any("." in cell for cell in cells) or all(
        WITH_POINT.fullmatch(_plain(c)) for c in cells if "," in c
    ):
        return cells
    return [cell.replace(",", ".") for cell in cells]


def _parse_as_typed(cells: list[str]) -> Floats:
    """1,234 could be read in two ways. The cells that can be read in only one way decide."""
    plain = [_plain(cell) for cell in cells]
    fits_point, fits_comma = (
        np.array([style.fullmatch(cell) is not None for cell in plain])
        for style in (WITH_POINT, WITH_COMMA)
    )
    if not (fits := fits_point | fits_comma).all():
        raise _not_a_number(cells, int(np.argmin(fits)))
    has_comma = np.array(["," in cell for cell in plain])
    points_seen, commas_seen = not fits_comma.all(), not fits_point.all()
    if has_comma.any() and not (points_seen or commas_seen):
        index = int(np.argmax(has_comma))
        raise BadNumberError(
            index,
            f"is {cells[index]!r}, where the comma may mark decimals or thousands. "
            "Save the table with decimal points and no thousands separators.",
        )
    by_comma = fits_comma & commas_seen & (has_comma | (not points_seen))
    marks = (_FROM_COMMA if comma else _FROM_POINT for comma in by_comma)
    return np.array(list(map(str.translate, plain, marks)), dtype=float)


def _plain(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell).lower().translate(_PLAIN_SIGNS)
    return text.strip(" \t'").removesuffix("nw/mm2").removesuffix("mm").rstrip()


def _not_a_number(cells: list[str], index: int) -> BadNumberError:
    cell = cells[index].strip()[:40]
    found = f"{cell!r}, not a finite number" if cell else "empty"
    return BadNumberError(index, f"is {found}. Correct the value or delete the row.")
