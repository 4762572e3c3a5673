"""A reconstruction's result, with all that is needed to show it, measure it or make it again."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from recon.anatomy.body import Anatomy
from recon.anatomy.mesh import Mesh
from recon.arrays import Floats, Vector
from recon.figures.layers import Layers
from recon.figures.look import Look
from recon.figures.table import as_html, as_text
from recon.image import Posterior
from recon.measurement import Measurement
from recon.priors import Priors
from recon.volume import Space, Volume

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

ARBITRARY_UNIT = "a.u."


@dataclass(frozen=True)
class Source:
    """One connected lesion. Each `_sd` is one standard deviation.

    `volume_mm3` is None where the data don't determine it. `shape` is "compact", "extended", or
    the name of the organ that the source fills.
    """

    center_mm: Vector
    center_sd_mm: Vector
    amount: float
    amount_sd: float
    volume_mm3: float | None
    shape: str = "compact"

    def scaled(self, factor: float) -> Self:
        return replace(self, amount=factor * self.amount, amount_sd=factor * self.amount_sd)


@dataclass(frozen=True)
class Amount:
    """An amount of probe with its standard deviation."""

    amount: float
    amount_sd: float


@dataclass(frozen=True)
class Check:
    """A quality check of a scan or its reconstruction."""

    name: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class RunningEstimate:
    """The sources found during a scan, from the first `frames` optical frames.

    They are rough. Unless the protocol has `stop_at_sd_mm`, their deviations leave out the doubt
    about an animal's optics, and are far too small.
    """

    frames: int
    sources: tuple[Source, ...]


def failures(checks: Iterable[Check]) -> list[str]:
    return [f"{check.name}: {check.detail}" for check in checks if not check.passed]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A reconstruction. Sources come strongest first, and `organs` includes the lesions in each.

    `amount_unit` is nW, mm², µg or a.u., and concentrations are that per mm³.

    `image` is the concentration on the anatomy's voxels, and `concentration` that at the mesh's
    nodes. `detection_limit` is the amount that a small source needs at each place, to be found 19
    times in 20. `misfit` is the share of the flux that neither the model nor noise explains, and
    `attenuation_scale` the fitted factor on the tissues' effective attenuation. `prior_scales` says
    how far the data widened or narrowed each part of the `priors`.

    `ct` is in 1/mm. The rows of `animal_axes` point to the animal's left, back and head.
    `space` is LPS where the coordinates are those of a DICOM series.
    """

    method: str
    sources: tuple[Source, ...]
    organs: Mapping[str, Amount]
    amount_unit: str
    anatomy: Anatomy
    measurement: Measurement
    image: Volume
    image_sd: Volume
    mesh: Mesh
    concentration: Floats
    concentration_sd: Floats
    predicted_flux_nw_per_mm2: Floats
    background_concentration: float
    attenuation_scale: float
    misfit: float
    warnings: tuple[str, ...] = ()
    detection_limit: Volume | None = None
    posterior: Posterior | None = None
    priors: Priors | None = None
    prior_scales: Mapping[str, float] = field(default_factory=dict)
    ct: Volume | None = None
    checks: tuple[Check, ...] = ()
    subject: str = ""
    note: str = ""
    dose_mgy: float | None = None
    provenance: Mapping[str, str] = field(default_factory=dict)
    animal_axes: Floats | None = None
    group: str = ""
    time_point: str = ""
    weight_g: float | None = None
    injected_at: datetime | None = None
    injected_ug: float | None = None
    space: Space = "RAS"

    @property
    def reconstruction(self) -> Self:
        """The result itself, so that `finished.outcome.reconstruction.sources` works too."""
        return self

    @property
    def problems(self) -> list[str]:
        """The warnings and the failed checks, as text."""
        return [*self.warnings, *failures(self.checks)]

    @cached_property
    def layers(self) -> Layers:
        """What figures and the viewer draw."""
        started = self.provenance.get("started", "")[:16].replace("T", " ")
        return Layers(
            self.anatomy,
            self.image,
            self.amount_unit,
            self.ct,
            self.detection_limit,
            self.animal_axes,
            {str(number): each.center_mm for number, each in enumerate(self.sources, start=1)},
            " · ".join(filter(None, (self.subject, self.time_point, started))),
        )

    def plot(self, centers_mm: Sequence[Vector] | None = None, **look: Any) -> "Figure":
        """Draw three slices through each source, or each given centre. For `look`, see `Look`."""
        from recon.figures.slices import slices_figure

        return slices_figure(self.layers, centers_mm, Look(**look))

    def sources_frame(self) -> "DataFrame":
        """The sources as a pandas data frame."""
        from pandas import DataFrame, RangeIndex

        places = ["x_mm", "y_mm", "z_mm", "x_sd_mm", "y_sd_mm", "z_sd_mm"]
        numbers = [
            (*each.center_mm, *each.center_sd_mm, each.amount, each.amount_sd, each.volume_mm3)
            for each in self.sources
        ]
        index = RangeIndex(1, len(numbers) + 1, name="source")
        frame = DataFrame(numbers, index, [*places, "amount", "amount_sd", "volume_mm3"], float)
        shapes = [each.shape for each in self.sources]
        return frame.assign(amount_unit=self.amount_unit, shape=shapes)

    def organs_frame(self) -> "DataFrame":
        """The organs' amounts as a pandas data frame."""
        from pandas import DataFrame, Index

        numbers = [(each.amount, each.amount_sd) for each in self.organs.values()]
        frame = DataFrame(numbers, Index(self.organs, name="organ"), ["amount", "amount_sd"], float)
        return frame.assign(amount_unit=self.amount_unit)

    def __repr__(self) -> str:
        return as_text(*self._table())

    def _repr_html_(self) -> str:
        return as_html(*self._table())

    def _table(self) -> tuple[str, list[list[str]], list[str]]:
        rows = [["source", "x, mm", "y, mm", "z, mm", f"amount, {self.amount_unit}", "shape"]]
        for number, each in enumerate(self.sources, start=1):
            places = zip(each.center_mm, each.center_sd_mm, strict=True)
            center = [f"{at:.2f} ± {sd:.2f}" for at, sd in places]
            amount = f"{each.amount:.3g} ± {each.amount_sd:.2g}"
            rows.append([str(number), *center, amount, each.shape])
        title = " · ".join(filter(None, ("Result", self.layers.title, self.method)))
        notes = [f"Warning: {problem}" for problem in self.problems]
        return (title, rows, notes) if self.sources else (title, [], ["No source found", *notes])

    def in_unit(self, unit: str, factor: float) -> Self:
        """A copy in another unit, with every amount multiplied by `factor`."""

        def scaled(volume: Volume) -> Volume:
            return replace(volume, values=factor * volume.values)

        return replace(
            self,
            amount_unit=unit,
            sources=tuple(each.scaled(factor) for each in self.sources),
            organs={
                name: Amount(factor * each.amount, factor * each.amount_sd)
                for name, each in self.organs.items()
            },
            image=scaled(self.image),
            image_sd=scaled(self.image_sd),
            concentration=factor * self.concentration,
            concentration_sd=factor * self.concentration_sd,
            background_concentration=factor * self.background_concentration,
            detection_limit=self.detection_limit and scaled(self.detection_limit),
            posterior=self.posterior and self.posterior.scaled(factor),
        )
