"""Model files: a body's tissues, and the shapes, label volume, mesh or CT that place them."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from recon.anatomy.body import (
    AIR_MARGIN_VOXELS,
    SKIN_SMOOTHING_MM,
    Anatomy,
    anatomy_from_labels,
    anatomy_from_mesh,
)
from recon.anatomy.tissue import Optics, Tissue
from recon.anatomy.voxels import empty_grid, resample
from recon.arrays import Floats, Vector
from recon.errors import InputError, blame
from recon.formats.model_shapes import Box, Cylinder, Ellipsoid, Solid
from recon.formats.tomlfile import StrictModel, read_toml
from recon.formats.units import MM_PER_UNIT
from recon.optics.library import library_name
from recon.segmentation.atlas import TISSUES
from recon.segmentation.corrected import CorrectedLabels
from recon.segmentation.foreign import Segmentation, segment_ct
from recon.volume import Space, Volume, between

CYLINDER_MODEL = Path(__file__).with_name("cylinder.toml")

Name = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]
Unit = Annotated[Literal["m", "cm", "mm", "um"], BeforeValidator(lambda unit: str(unit).lower())]


class OpticsEntry(StrictModel):
    """In 1/mm. The bounds lie far beyond any tissue's, so a value past them is a mistake."""

    mua: float = Field(gt=0, le=5)
    musp: float = Field(ge=0.01, le=20)
    wavelength_nm: float | None = Field(None, ge=200, le=2000)

    def optics(self) -> Optics:
        return Optics(self.mua, self.musp, self.wavelength_nm)


class TissueEntry(StrictModel):
    emission: OpticsEntry | None = None
    excitation: OpticsEntry | None = None
    xray_mu: float | None = Field(None, gt=0, le=5)
    label: int | list[int] | None = None

    def tissue(self, name: str) -> Tissue:
        bands = (entry.optics() if entry else None for entry in (self.emission, self.excitation))
        emission, excitation = bands
        return Tissue(name, emission, excitation, self.xray_mu)

    @property
    def labels(self) -> list[int]:
        return [self.label] if isinstance(self.label, int) else self.label or []


class ShapeEntry(StrictModel):
    tissue: Name
    cylinder: Cylinder | None = None
    ellipsoid: Ellipsoid | None = None
    box: Box | None = None

    @property
    def solids(self) -> list[Solid]:
        return [solid for solid in (self.cylinder, self.ellipsoid, self.box) if solid]

    @model_validator(mode="after")
    def _has_one_solid(self) -> Self:
        if len(self.solids) != 1:
            raise ValueError("give one of cylinder, ellipsoid and box")
        return self


class ScanEntry(StrictModel):
    """The scan that labels came from. The rows of `axes` are their file's, in its frame."""

    started: datetime
    axes: tuple[Vector, Vector, Vector]

    @model_validator(mode="after")
    def _is_a_rotation(self) -> Self:
        axes = np.array(self.axes)
        if not np.allclose(axes @ axes.T, np.eye(3), atol=1e-3) or np.linalg.det(axes) < 0:
            raise ValueError("axes must stay as they were exported")
        return self


class ModelFile(StrictModel):
    refractive_index: float = Field(1.37, ge=1, le=2)
    anisotropy: float = Field(0.9, ge=0, le=0.99)
    tissue: dict[Name, TissueEntry] = Field({}, max_length=255)
    shape: list[ShapeEntry] = Field([], max_length=255)
    labels: Path | None = None
    mesh: Path | None = None
    ct: Path | None = None
    series: int | None = None
    unit: Unit = "mm"
    space: Space = "RAS"
    approximate: bool = False
    scan: ScanEntry | None = None

    @model_validator(mode="after")
    def _places_its_tissues(self) -> Self:
        if sum(map(bool, (self.shape, self.labels, self.mesh, self.ct))) != 1:
            raise ValueError("give one of [[shape]], labels, mesh and ct")
        if not (self.tissue or self.ct):
            raise ValueError("tissue is missing")
        if self.series is not None and not self.ct:
            raise ValueError("series is for a ct")
        if self.scan and not self.labels:
            raise ValueError("[scan] is for labels")
        if "space" in self.model_fields_set and not self.labels:
            raise ValueError("space is for labels")
        if self.shape and self.unit != "mm":
            raise ValueError("unit is for a mesh, labels or ct file; shapes are in mm")
        for number, shape in enumerate(self.shape, start=1):
            if shape.tissue not in self.tissue:
                known = ", ".join(self.tissue)
                raise ValueError(f"shape {number} has the unknown tissue {shape.tissue} ({known})")
        labels = [label for entry in self.tissue.values() for label in entry.labels]
        if repeated := {label for label in labels if labels.count(label) > 1}:
            raise ValueError(f"label {min(repeated)} is given to more than one tissue")
        if self.ct and labels:
            raise ValueError("the tissues of a ct go by name, and take no label")
        if self.labels and 0 in labels:
            raise ValueError("in a label volume, label 0 is air and can't be given to a tissue")
        return self

    @property
    def tissues(self) -> list[Tissue]:
        return [entry.tissue(name) for name, entry in self.tissue.items()]


class Model(NamedTuple):
    """`segmentation` is there where the anatomy came from a CT."""

    anatomy: Anatomy
    segmentation: Segmentation | None = None
    space: Space = "RAS"


def read_model(path: Path) -> Anatomy:
    """Read a model file, and build its anatomy from its shapes, labels, mesh or CT."""
    return read_model_whole(path).anatomy


def read_model_whole(path: Path) -> Model:
    model = read_toml(path, ModelFile)
    with blame(path):
        if model.ct:
            return _from_ct(model, path.parent / model.ct)
        if model.labels:
            anatomy = _from_label_file(model, path.parent / model.labels)
        elif model.mesh:
            anatomy = _from_mesh_file(model, path.parent / model.mesh)
        else:
            anatomy = _from_shapes(model)
    return Model(replace(anatomy, is_rough=model.approximate), space=model.space)


def read_corrected_labels(path: Path, started: datetime) -> CorrectedLabels | None:
    """None unless the model's labels were exported from the scan that began at that time."""
    model = read_toml(path, ModelFile)
    if not (model.labels and model.scan and model.scan.started == started.replace(microsecond=0)):
        return None
    with blame(path):
        values, affine = _numbered_labels(model, path.parent / model.labels)
    affine[:3] = np.transpose(model.scan.axes) @ affine[:3]
    material = tuple(model.tissues), model.refractive_index, model.anisotropy
    return CorrectedLabels(values, affine, *material, model.approximate)


def _from_ct(model: ModelFile, path: Path) -> Model:
    from recon.formats.grey import read_ct

    entries = {library_name(name) or name: entry for name, entry in model.tissue.items()}
    if unknown := entries.keys() - TISSUES:
        raise InputError(f"a CT gives no tissue {min(unknown)}. It gives {', '.join(TISSUES)}")
    tissues = [entries.get(name, TissueEntry()).tissue(name) for name in TISSUES]
    image = read_ct(path, model.series)
    with blame(path):
        found = segment_ct(image.values, _in_mm(model, image.affine))
    material = tissues, model.refractive_index, model.anisotropy
    anatomy = anatomy_from_labels(found.labels, *material, skin=found.skin)
    return Model(replace(anatomy, is_rough=True), found, image.space)


def _in_mm(model: ModelFile, affine: Floats) -> Floats:
    return np.diag([MM_PER_UNIT[model.unit]] * 3 + [1.0]) @ affine


def _from_shapes(model: ModelFile) -> Anatomy:
    (body,) = model.shape[0].solids
    tight = empty_grid(
        np.subtract(body.center, body.half_size), np.add(body.center, body.half_size)
    )
    origin_mm = tight.centers_mm(np.array(-AIR_MARGIN_VOXELS))
    labels = Volume(np.pad(tight.values, AIR_MARGIN_VOXELS), origin_mm, tight.voxel_mm)
    skin = replace(labels, values=body.distance(labels.axes_mm))
    in_body = skin.values < 0
    for number, shape in enumerate(model.shape, start=1):
        inside = in_body & (shape.solids[0].distance(labels.axes_mm) < 0)
        name = f"shape {number} ({shape.tissue})"
        if not inside.any():
            raise InputError(f"{name} lies outside the body, or is thinner than a voxel")
        if number > 1 and np.array_equal(inside, in_body):
            raise InputError(f"{name} covers the whole body. The first shape must be the body.")
        labels.values[inside] = list(model.tissue).index(shape.tissue) + 1
    return Anatomy(labels, skin, tuple(model.tissues), model.refractive_index, model.anisotropy)


def _numbered_labels(model: ModelFile, path: Path) -> tuple[NDArray[np.uint8], Floats]:
    from recon.formats.labels import read_labels

    values, affine = read_labels(path)
    affine_mm = between("RAS", model.space) @ _in_mm(model, affine)
    return _tissue_numbers(model, values, air=0), affine_mm


def _from_label_file(model: ModelFile, path: Path) -> Anatomy:
    values, affine = _numbered_labels(model, path)
    labels = resample(values, affine)
    coarsest_mm = np.linalg.norm(affine[:3, :3], axis=0).max()
    return anatomy_from_labels(
        labels,
        model.tissues,
        model.refractive_index,
        model.anisotropy,
        smoothing_mm=max(SKIN_SMOOTHING_MM, coarsest_mm),
    )


def _from_mesh_file(model: ModelFile, path: Path) -> Anatomy:
    from recon.formats.meshes import read_mesh

    mesh = read_mesh(path)
    nodes_mm = mesh.nodes_mm * MM_PER_UNIT[model.unit]
    mesh = replace(mesh, nodes_mm=nodes_mm, regions=_tissue_numbers(model, mesh.regions, air=None))
    return anatomy_from_mesh(mesh, model.tissues, model.refractive_index, model.anisotropy)


def _tissue_numbers(model: ModelFile, labels: NDArray[Any], air: int | None) -> NDArray[np.uint8]:
    """The file's labels, as positions in the model's list of tissues."""
    numbers = np.zeros_like(labels, np.uint8)
    for number, entry in enumerate(model.tissue.values(), start=1):
        for label in entry.labels:
            numbers[labels == label] = number
    unknown = np.unique(labels[(numbers == 0) & (labels != air)])
    if len(unknown):
        listed = ", ".join(map(str, unknown[:10]))
        raise InputError(f"no tissue has label {listed}. Add `label = {unknown[0]}` to one.")
    return numbers
