"""A folder that Living Image saved for one picture from an IVIS, with its regions."""

import re
from dataclasses import dataclass
from pathlib import Path

from recon.errors import InputError, blame
from recon.formats.guard import MAX_SETTINGS_BYTES, any_case, reading
from recon.formats.text import read_text
from recon.radiance import RadianceImage, Region, require_backgrounds

INFO_NAMES = ("AnalyzedClickInfo.txt", "ClickInfo.txt")
CORRECTED = "saved luminescent corrected image"
SHAPES = {"circle": "ellipse", "ellipse": "ellipse", "square": "box", "rectangle": "box"}
Sections = dict[str, dict[str, str]]


@dataclass(frozen=True, eq=False, kw_only=True)
class LivingImage(RadianceImage):
    exposure_s: float
    emission_filter: str
    acquired: str
    labels: dict[str, str]


def is_living_image(folder: Path) -> bool:
    return any(any_case(folder / name).is_file() for name in INFO_NAMES)


def read_living_image(folder: Path) -> LivingImage:
    """From the corrected image that Living Image saves with an analysis."""
    from recon.formats.tiff import read_stack

    if not is_living_image(folder):
        raise InputError(f"{folder}: is no Living Image folder, since it has no ClickInfo.txt.")
    info = next(path for name in INFO_NAMES if (path := any_case(folder / name)).is_file())
    sections = _sections(read_text(info, MAX_SETTINGS_BYTES))
    corrected = sections.get(CORRECTED, {})
    if corrected.get("Intensity Calibration") != "Radiance (Photons)":
        raise InputError(
            f"{folder}: holds no luminescent image corrected to radiance. Open it in Living Image, "
            "set the units to Radiance (Photons), and save it."
        )

    def picture(section: dict[str, str]) -> Path:
        return any_case(folder / re.split(r"[\\/]", section.get("", ""))[-1])

    with reading(info, "Living Image's description", MAX_SETTINGS_BYTES):
        radiance = read_stack(picture(corrected)).pages[0]
        photograph = picture(sections.get("photographic image", {}))
        pixel_mm = 10 * _number(corrected["Field of View"]) / radiance.shape[1]
        unbinned_mm = pixel_mm / _number(corrected["Binning Factor"])
        stored = {name: text for name, text in sections.get("ROIs", {}).items() if name}
        regions = tuple(_region(info, *entry, unbinned_mm) for entry in stored.items())
        with blame(info):
            require_backgrounds(regions)
        acquired = " ".join(corrected.get(f"Acquisition {part}", "") for part in ("Date", "Time"))
        return LivingImage(
            radiance,
            pixel_mm,
            regions,
            read_stack(photograph).pages[0] if photograph.is_file() else None,
            f"{folder.resolve().name} · {acquired}",
            exposure_s=_number(corrected["Luminescent Exposure (Seconds)"]),
            emission_filter=corrected.get("Emission filter", ""),
            acquired=acquired,
            labels={k: v for k, v in sections.get("User Label Name Set", {}).items() if k and v},
        )


def _sections(text: str) -> Sections:
    """Each starts with `*** title: value`, whose value goes under the empty key."""
    sections: Sections = {}
    section: dict[str, str] = {}
    for line in text.split("\n"):
        key, colon, value = (part.strip() for part in line.partition(":"))
        if key.startswith("***"):
            section = sections[key.lstrip("* ")] = {"": value}
        elif colon:
            section[key] = value
    return sections


def _region(info: Path, name: str, text: str, unbinned_mm: float) -> Region:
    """Its lengths are in unbinned pixels, whatever the binning of the pictures."""
    fields = dict(field.partition("=")[::2] for field in text.split(";"))
    name = fields.get("Label") or name
    if (shape := SHAPES.get(fields["Shape"].lower())) is None:
        raise InputError(
            f"{info}: the region {name} has the shape {fields['Shape']}. "
            "Only circles and squares are read."
        )
    x, y, width, height = (
        _number(fields[k]) * unbinned_mm for k in ("Xc", "Yc", "Width", "Height")
    )
    background = fields.get("Bkg ROI", "_none_")
    return Region(
        name,
        shape,
        (x, y),
        (width, height),
        _number(fields.get("Angle", "0")),
        None if background in ("_none_", "") else background,
    )


def _number(text: str) -> float:
    return float(text.replace(",", "."))
