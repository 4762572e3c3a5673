"""The Hamamatsu C7921 flat panel on an NI frame grabber, through pylablib and NI-IMAQ.

The panel has no command port. Two lines set its binning. Each rising edge on a third reads it out,
so an exposure is the time between two edges, and the first edge's frame is thrown away.
"""

from typing import Any

from drivers.kinds.detector import Panel
from drivers.shots import Counts, Exposure

BUFFERS = 4


class HamamatsuC7921(Panel):
    _grabber: Any = None
    _frames_before = 0

    def _connect(self) -> str:
        library = self.wiring.library(self.name, self.settings, "pylablib.devices.IMAQ.IMAQ")
        self._grabber = library.IMAQCamera(self.settings.interface)
        self._drive(self.settings.trigger_line, high=False)
        return f"Hamamatsu C7921 on grabber {self._grabber.get_device_info().serial_number}"

    def _configure(self, exposure: Exposure) -> Exposure:
        rows, columns = self.settings.shape(exposure.binning)
        self._grabber.clear_acquisition()
        self._drive(self.settings.bin0_line, high=exposure.binning >= 2)
        self._drive(self.settings.bin1_line, high=exposure.binning == 4)
        self._grabber.set_roi(0, columns, 0, rows)
        self._grabber.start_acquisition(mode="sequence", nframes=BUFFERS)
        return Exposure(exposure.exposure_s, exposure.binning)

    def _start(self) -> None:
        self._frames_before = self._grabber.get_frames_status().acquired
        self._pulse()

    def _end(self) -> None:
        self._pulse()

    def _poll(self) -> "Counts | None":
        if self._grabber.get_frames_status().acquired != self._frames_before + 2:
            return None
        return self._grabber.read_newest_image()

    def _abort(self) -> None:
        self._grabber.stop_acquisition()
        self.latch.clock.sleep(self.settings.frame_s)  # A readout under way must not be counted.

    def _disconnect(self) -> None:
        grabber, self._grabber = self._grabber, None
        if grabber is not None:
            grabber.close()

    def _pulse(self) -> None:
        self._drive(self.settings.trigger_line, high=True)
        self._drive(self.settings.trigger_line, high=False)

    def _drive(self, line: int, high: bool) -> None:
        self._grabber.configure_trigger_out(
            "ext", line, "high", "asserted" if high else "unasserted"
        )
