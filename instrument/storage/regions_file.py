"""Regions in a TOML file, to apply to other animals and days. The manual lists the keys."""

from collections import Counter
from collections.abc import Collection
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from instrument.storage.atomic import atomic_write
from recon.errors import InputError
from recon.formats.tomlfile import StrictModel, as_toml, read_toml
from recon.radiance import Region, require_backgrounds

Name = Annotated[str, Field(min_length=1), BeforeValidator(lambda text: _trimmed(text))]
Word = BeforeValidator(lambda text: _trimmed(text).lower() if isinstance(text, str) else text)


class Sphere(StrictModel):
    """A spherical region, in the result's coordinates.

    With an `origin`, which is a tissue or "body", `center_mm` is instead the offset from that
    tissue's centroid toward the animal's left, back and head.
    """

    name: Name
    center_mm: tuple[float, float, float]
    radius_mm: PositiveFloat
    origin: Annotated[str, Word] | None = None


class Organ(StrictModel):
    """A tissue of the anatomy as a region."""

    name: Name


class Labels(StrictModel):
    """A label volume in which each label is a region. `names` maps label numbers to names."""

    file: Path
    names: dict[int, Name] = Field(default_factory=dict)


class Roi(StrictModel):
    """An ellipse or a box on a camera view, in mm from the top left corner.

    `angle_deg` turns it clockwise. `background` names the `Roi` whose mean is subtracted.
    """

    name: Name
    center_mm: tuple[float, float]
    size_mm: tuple[PositiveFloat, PositiveFloat]
    shape: Annotated[Literal["ellipse", "box"], Word] = "ellipse"
    angle_deg: float = 0.0
    background: Name | None = None

    @classmethod
    def of(cls, region: Region) -> Self:
        return cls(**{key: getattr(region, key) for key in cls.model_fields})


class Regions(StrictModel):
    """The contents of a regions file: any number of `Sphere`, `Organ`, `Labels` and `Roi`."""

    sphere: tuple[Sphere, ...] = ()
    organ: tuple[Organ, ...] = ()
    labels: tuple[Labels, ...] = ()
    roi: tuple[Roi, ...] = ()

    @model_validator(mode="after")
    def _names_tell_them_apart(self) -> Self:
        for group in (self.sphere + self.organ, self.roi):
            for name, times in Counter(each.name for each in group).items():
                if times > 1:
                    raise ValueError(f"{times} regions are named {name}")
        require_backgrounds(self.flat)
        return self

    @property
    def flat(self) -> list[Region]:
        """The regions of camera views."""
        return [Region(**dict(each)) for each in self.roi]


def free_name(kind: str, taken: Collection[str]) -> str:
    return next(name for number in count(1) if (name := f"{kind} {number}") not in taken)


def read_regions(path: Path) -> Regions:
    """Read a regions file. Label volumes are found relative to it."""
    regions = read_toml(path, Regions)
    labels = (each.model_copy(update={"file": path.parent / each.file}) for each in regions.labels)
    return regions.model_copy(update={"labels": tuple(labels)})


def write_regions(path: Path, regions: Regions) -> None:
    """Write a regions file, whose name must end in .toml."""
    if path.suffix.lower() != ".toml":
        raise InputError(f"{path}: the name of a file of regions must end in .toml")
    tables = [
        "\n".join([f"[[{kind}]]", *(f"{key} = {as_toml(value)}" for key, value in each.items())])
        for kind, group in regions.model_dump(exclude_defaults=True).items()
        for each in group
    ]
    with atomic_write(path) as draft:
        draft.write_text("\n\n".join(tables) + "\n", "utf-8", "replace")


def _trimmed(text: Any) -> Any:
    return text.strip() if isinstance(text, str) else text
