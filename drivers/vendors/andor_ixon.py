"""The Andor iXon 888 EMCCD, through pylablib and Andor's SDK 2."""

import math

from drivers.errors import DeviceError
from drivers.kinds.detector import Cooler
from drivers.shots import Exposure
from drivers.vendors.pylablib_camera import PylablibCamera

TRUE_GAIN_MODE = 3
EM_AMPLIFIER = 0


class AndorIxon(PylablibCamera):
    def _connect(self) -> str:
        settings = self.settings
        library = self.wiring.library(self.name, settings, "pylablib.devices.Andor.AndorSDK2")
        # pylablib leaves the fan off unless told, and ignores a temperature that is given here.
        self._camera = camera = library.AndorSDK2Camera(settings.index, fan_mode=settings.fan)
        self._check_sensor()
        camera.set_image_indexing("rct")  # Rows from the top. This camera alone starts below.
        self._choose_amplifier()
        library.lib.SetEMGainMode(TRUE_GAIN_MODE)
        held_c = camera.set_temperature(settings.temperature_c)
        if abs(held_c - settings.temperature_c) >= 1 or not camera.is_cooler_on():
            raise DeviceError(f"its cooler won't start towards {settings.temperature_c:g} °C")
        info = camera.get_device_info()
        return f"Andor {info.head_model}, serial {info.serial_number}"

    def _choose_amplifier(self) -> None:
        modes = [mode for mode in self._camera.get_all_amp_modes() if mode.oamp == EM_AMPLIFIER]
        for mode in modes:
            speed_matches = math.isclose(mode.hsspeed_MHz, self.settings.readout_mhz, rel_tol=0.01)
            if speed_matches and mode.channel_bitdepth == self.settings.bits:
                self._camera.set_amp_mode(mode.channel, mode.oamp, mode.hsspeed, mode.preamp)
                return
        offered = {f"{mode.hsspeed_MHz:g} MHz at {mode.channel_bitdepth} bits" for mode in modes}
        raise DeviceError(f"`readout_mhz` and `bits` must be one of: {', '.join(sorted(offered))}")

    def _configure(self, exposure: Exposure) -> Exposure:
        camera, binning = self._camera, exposure.binning
        camera.set_roi(hbin=binning, vbin=binning)
        camera.setup_shutter("auto" if exposure.shutter_open else "closed")
        camera.set_EMCCD_gain(round(exposure.em_gain), advanced=False)
        camera.set_exposure(exposure.exposure_s)
        camera.setup_acquisition(mode="snap", nframes=1)
        gain, _ = camera.get_EMCCD_gain()
        return Exposure(camera.get_exposure(), binning, max(gain, 1), exposure.shutter_open)

    def _cooler(self) -> Cooler:
        stable = self._camera.get_temperature_status() == "stabilized"
        return Cooler(self._camera.get_temperature(), stable)

    def _darken(self) -> None:
        self._camera.setup_shutter("closed")
        self._camera.set_EMCCD_gain(0)
