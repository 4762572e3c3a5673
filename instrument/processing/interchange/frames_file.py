"""What a lab's frames.toml says about a folder of frames from another instrument."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from drivers.settings import NotNegative, Positive
from instrument.settings.bench.model import Geometry
from instrument.settings.protocol.model import Subject, Wavelength
from recon.emission import is_luciferase
from recon.formats.tomlfile import StrictModel

CT_GEOMETRY = ("source_to_axis_mm", "source_to_panel_mm")
CAMERA_GEOMETRY = ("camera_angle_deg", "camera_to_axis_mm", "focal_length_mm", "f_number")
STATED_GEOMETRY = {
    "ct": CT_GEOMETRY,
    "xlct": (*CT_GEOMETRY, *CAMERA_GEOMETRY),
    "blt": (*CT_GEOMETRY, *CAMERA_GEOMETRY),
    "fmt": (*CT_GEOMETRY, *CAMERA_GEOMETRY, "laser_angle_deg"),
}

EmGain = Annotated[float, Field(ge=1, le=300)]
OneOrEach = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


class DetectorFrames(StrictModel):
    """File names are patterns like `ct/*.tif`. Pixels are those of the frames as saved.

    `middle_px` is the column and the row that see the rotation axis, level with the X-ray source.
    """

    files: str
    darks: str | None = None
    pixel_mm: Positive
    middle_px: tuple[NotNegative, NotNegative] | None = None
    start_deg: float = 0.0
    step_deg: float | None = None
    angles_deg: tuple[float, ...] | None = None
    exposure_s: Positive | None = None
    mirror: bool = False
    turn_deg: Literal[0, 90, 180, 270] = 0

    @model_validator(mode="after")
    def _has_angles(self) -> Self:
        if (not self.step_deg) == (self.angles_deg is None):
            raise ValueError("give one of step_deg and angles_deg")
        return self

    def angles_of(self, count: int) -> list[float]:
        """Of so many frames, or those that are listed, however many."""
        stepped = (k * (self.step_deg or 0) for k in range(count))
        listed = stepped if self.angles_deg is None else self.angles_deg
        return [self.start_deg + angle for angle in listed]


class PanelFrames(DetectorFrames):
    flats: str | None = None


class CameraFrames(DetectorFrames):
    """`emission_nm` and `bandwidth_nm` are the middle and the full width of the filter's band.

    `times_s` is when each exposure began, from any one moment.
    """

    emission_nm: Annotated[tuple[Wavelength, ...], OneOrEach]
    bandwidth_nm: Positive = 20.0
    heights_mm: Annotated[tuple[float, ...], OneOrEach] = (0.0,)
    times_s: tuple[float, ...] | None = None
    em_gain: EmGain = 1.0
    bits: int = Field(16, ge=8, le=16)

    @property
    def bands_nm(self) -> list[float]:
        """In the order of the wheel's slots, from the first."""
        return sorted(set(self.emission_nm))


class ExcitationFrames(StrictModel):
    """FMT's frames at the laser's wavelength, one for each of the camera's.

    `leak` is the laser's signal through the emission filter, over its signal through this one.
    """

    files: str
    darks: str | None = None
    exposure_s: Positive | None = None
    em_gain: EmGain | None = None
    transmission: float = Field(1.0, gt=0, le=1)
    leak: NotNegative | None = None


class Laser(StrictModel):
    wavelength_nm: Wavelength
    power_mw: Positive


class FramesFile(StrictModel):
    """The tables imply the mode, except that bioluminescence must be named."""

    mode: Annotated[Literal["ct", "xlct", "fmt", "blt"], AnyCase] | None = None
    spectrum: str | None = None
    kv: Positive
    ma: Positive = 1.0
    aluminium_mm: NotNegative = 0.5
    started: datetime | None = None
    subject: Subject = Subject()
    geometry: Geometry
    panel: PanelFrames
    camera: CameraFrames | None = None
    laser: Laser | None = None
    excitation: ExcitationFrames | None = None

    @property
    def scan_mode(self) -> str:
        if self.camera is None:
            return "ct"
        return "fmt" if self.laser else "blt" if self.mode == "blt" else "xlct"

    @property
    def _suggests_blt(self) -> bool:
        return bool(self.camera and self.camera.times_s) or is_luciferase(self.spectrum or "")

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        """Our own bench's distances are no default for another's."""
        if self.mode not in (None, self.scan_mode):
            raise ValueError(
                f"mode is {self.mode}, but the tables are those of {self.scan_mode}: "
                "every mode but ct has [camera], and only fmt has [laser]"
            )
        if self.mode is None and self.scan_mode == "xlct" and self._suggests_blt:
            raise ValueError(
                'times_s or a luciferase\'s spectrum suggests bioluminescence. Give mode = "blt", '
                'or mode = "xlct" if the X-rays were on for the camera\'s frames'
            )
        given = self.geometry.model_fields_set
        if missing := [key for key in STATED_GEOMETRY[self.scan_mode] if key not in given]:
            raise ValueError(f"[geometry] lacks {', '.join(missing)}")
        if self.excitation and self.scan_mode != "fmt":
            raise ValueError("[excitation] needs a [camera] and a [laser] table")
        if self.excitation and self.camera and self.camera.bands_nm[1:]:
            raise ValueError("[excitation] is for frames of one emission_nm")
        return self
