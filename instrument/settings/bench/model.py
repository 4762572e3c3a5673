"""A bench as its owner describes it: devices and nominal geometry, never the truth."""

from typing import Self

from pydantic import Field, model_validator

from drivers.settings import (
    LOOPBACK,
    CameraSettings,
    DeviceSettings,
    Filter,
    LaserSettings,
    PanelSettings,
    Positive,
    RotationSettings,
    ShutterSettings,
    Table,
    TranslationSettings,
    WheelSettings,
    XraySettings,
)

EMPTY_SLOT = Filter(name="open")


class Geometry(Table):
    """As built, to a millimetre or so; calibration finds the rest.

    Angles say where a part stands, clockwise seen from above, starting from the panel.
    `clockwise` is the way the stage turns, seen from above, as its angle grows.
    """

    source_to_axis_mm: Positive = 250.0
    source_to_panel_mm: Positive = 320.0
    clockwise: bool = False
    camera_angle_deg: float = 90.0
    camera_to_axis_mm: Positive = 250.0
    focal_length_mm: Positive = 50.0
    f_number: Positive = 1.4
    laser_angle_deg: float = 270.0

    @model_validator(mode="after")
    def _panel_lies_beyond_axis(self) -> Self:
        if self.source_to_panel_mm <= self.source_to_axis_mm:
            raise ValueError("source_to_panel_mm must be more than source_to_axis_mm")
        return self

    @property
    def aperture_mm(self) -> float:
        return self.focal_length_mm / self.f_number

    @property
    def magnification(self) -> float:
        return self.source_to_panel_mm / self.source_to_axis_mm


class Bench(Table):
    """The tables of a bench file. Calibrations are stored under its `name`."""

    name: str = Field(min_length=1, max_length=80)
    geometry: Geometry = Geometry()
    rotation: RotationSettings = RotationSettings()
    xray: XraySettings = XraySettings()
    panel: PanelSettings = PanelSettings()
    camera: CameraSettings = CameraSettings()
    translation: TranslationSettings | None = None
    wheel: WheelSettings | None = None
    laser: LaserSettings | None = None
    shutter: ShutterSettings | None = None

    @model_validator(mode="after")
    def _laser_has_shutter(self) -> Self:
        if (self.laser is None) != (self.shutter is None):
            raise ValueError("[laser] and [shutter] go together: give both or neither")
        return self

    @property
    def devices(self) -> dict[str, DeviceSettings]:
        return {role: value for role, value in self if isinstance(value, DeviceSettings)}

    @property
    def simulated(self) -> bool:
        """Whether every device is emulated inside this process."""
        return all(device.emulated for device in self.devices.values())

    @property
    def has_real_source(self) -> bool:
        """Whatever lies behind a port counts as real, even `lumitomo emulate`."""
        return any(not source.emulated for source in (self.xray, self.laser) if source)

    @property
    def detectors_emulated(self) -> bool:
        """Whether the pixels come from the twin, here or in `lumitomo emulate`."""
        return all(each.emulated or each.port for each in (self.panel, self.camera))

    @property
    def served(self) -> bool:
        """Whether its X-rays and its pixels are those of `lumitomo emulate`."""
        return self.detectors_emulated and self.xray.port.startswith(f"socket://{LOOPBACK}:")

    def is_same_but_for_ports(self, other: Self) -> bool:
        """The tube's output may have been measured anew, too."""
        free = {"port", "baud", "output_mgy_per_mas", "output_at_kv"}
        ignored = dict.fromkeys(self.devices, free)
        return self.model_dump(exclude=ignored) == other.model_dump(exclude=ignored)

    def dose_rate_mgy_per_s(self, kv: float, ma: float) -> float:
        """Air kerma at the axis: a published model's, scaled to the measured output if known."""
        from recon.ct.tube import air_kerma_mgy_per_mas  # `lumitomo off` has no time for NumPy.

        tube, distance_mm = self.xray, self.geometry.source_to_axis_mm
        now, measured_at = (
            air_kerma_mgy_per_mas(each, tube.aluminium_mm, distance_mm)
            for each in (kv, tube.output_at_kv)
        )
        return ma * now * (tube.measured_mgy_per_mas or measured_at) / measured_at

    def filter_in(self, slot: int) -> Filter:
        """The filter in a slot of the wheel. Slot 0 stands for no wheel."""
        if self.wheel is None or not 1 <= slot <= len(self.wheel.filters):
            return EMPTY_SLOT
        return self.wheel.filters[slot - 1]
