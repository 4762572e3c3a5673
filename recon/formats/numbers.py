"""Numbers written with a decimal point or a decimal comma. A table keeps to one of the two."""

import re
import unicodedata

import numpy as np

from recon.arrays import Floats

_NUMBER = r"[+-]?(([1-9]\d{{0,2}}([{group} ']\d{{3}})+|\d+)({mark}\d*)?|{mark}\d+)(e[+-]?\d+)?"
WITH_POINT = re.compile(_NUMBER.format(mark=r"\.", group=","))
WITH_COMMA = re.compile(_NUMBER.format(mark=",", group="."))
_PLAIN_SIGNS = str.maketrans("−–d\N{RIGHT SINGLE QUOTATION MARK}", "--e'")


class BadNumberError(ValueError):
    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index


def parse_numbers(cells: list[str], allow_nan: bool) -> Floats:
    try:
        values = np.array(cells, dtype=float)
    except ValueError:
        values = _parse_as_typed(cells)
    finite = np.isfinite(values) | (allow_nan & np.isnan(values))
    if not finite.all():
        raise _not_a_number(cells, int(np.argmin(finite)))
    return values


def _parse_as_typed(cells: list[str]) -> Floats:
    plain = [
        unicodedata.normalize("NFKC", cell).lower().translate(_PLAIN_SIGNS).strip(" \t'")
        for cell in cells
    ]
    point, comma = (
        np.array([style.fullmatch(cell) is not None for cell in plain])
        for style in (WITH_POINT, WITH_COMMA)
    )
    if not (point | comma).all():
        raise _not_a_number(cells, int(np.argmin(point | comma)))
    if not (point.all() or comma.all()):
        index = int(np.argmin(point if point.sum() >= comma.sum() else comma))
        raise BadNumberError(index, f"is {cells[index]!r}: decimal points and commas are mixed.")
    if point.all() and comma.all():
        _refuse_any_comma(cells)
    marks = str.maketrans("", "", ", '") if point.all() else str.maketrans(",", ".", ". '")
    return np.array([cell.translate(marks) for cell in plain], dtype=float)


def _refuse_any_comma(cells: list[str]) -> None:
    for index, cell in enumerate(cells):
        if "," in cell:
            raise BadNumberError(
                index,
                f"is {cell!r}, where the comma may mark decimals or thousands. "
                "Save the table with decimal points and no thousands separators.",
            )


def _not_a_number(cells: list[str], index: int) -> BadNumberError:
    cell = cells[index].strip()[:40]
    found = f"{cell!r}, not a finite number" if cell else "empty"
    return BadNumberError(index, f"is {found}. Correct the value or delete the row.")
