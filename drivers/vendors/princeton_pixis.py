"""The Princeton Instruments PIXIS 2048, through pylablib and PICam. It has no EM gain."""

from drivers.errors import DeviceError
from drivers.kinds.detector import Cooler
from drivers.shots import Exposure
from drivers.vendors.pylablib_camera import PylablibCamera

SHUTTER_NORMAL, SHUTTER_CLOSED = 1, 2
LOCKED = 2


class PrincetonPixis(PylablibCamera):
    def _connect(self) -> str:
        settings = self.settings
        if settings.max_em_gain != 1:
            raise DeviceError("has no EM gain: put max_em_gain = 1 in the bench file")
        module = "pylablib.devices.PrincetonInstruments.picam"
        library = self.wiring.library(self.name, settings, module)
        found = library.list_cameras()
        if settings.index >= len(found):
            raise DeviceError(f"PICam finds {len(found)} cameras, so none at that `index`")
        self._camera = library.PicamCamera(found[settings.index].serial_number)
        self._check_sensor()
        self._set("ADC Speed", settings.readout_mhz)
        self._set("Sensor Temperature Set Point", settings.temperature_c)
        self._darken()
        info = self._camera.get_device_info()
        return f"Princeton {info.model}, serial {info.serial_number}"

    def _configure(self, exposure: Exposure) -> Exposure:
        camera, binning = self._camera, exposure.binning
        camera.set_roi(hbin=binning, vbin=binning)
        self._set("Exposure Time", 1000 * exposure.exposure_s)
        self._set(
            "Shutter Timing Mode", SHUTTER_NORMAL if exposure.shutter_open else SHUTTER_CLOSED
        )
        self._commit()
        return Exposure(camera.get_exposure(), binning, 1.0, exposure.shutter_open)

    def _cooler(self) -> Cooler:
        status = self._camera.get_attribute_value("Sensor Temperature Status", enum_as_str=False)
        reading_c = self._camera.get_attribute_value("Sensor Temperature Reading")
        return Cooler(reading_c, status == LOCKED)

    def _darken(self) -> None:
        self._set("Shutter Timing Mode", SHUTTER_CLOSED)
        self._commit()

    def _set(self, attribute: str, value: float) -> None:
        self._camera.set_attribute_value(attribute, value, truncate=False)

    def _commit(self) -> None:
        """Only here does pylablib commit settings, and size its buffer to the frame."""
        self._camera.setup_acquisition(mode="snap", nframes=1)
