"""The Thorlabs FW102C filter wheel, through pylablib."""

from drivers.errors import DeviceError
from drivers.kinds.wheel import Wheel


class ThorlabsFw102c(Wheel):
    BAUD = 115200

    def _connect(self) -> str:
        from drivers.vendors.thorlabs_link import LinkBackend  # A dry run needs no pylablib.

        library = self.wiring.library(self.name, self.settings, "pylablib.devices.Thorlabs.serial")
        self._wheel = library.FW(LinkBackend(self.link, library.FW.Error), respect_bound=False)
        if self._wheel.pcount < len(self.settings.filters):
            raise DeviceError(f"has {self._wheel.pcount} slots, fewer than the bench file lists")
        return f"Thorlabs filter wheel, {self._wheel.pcount} slots"

    def _turn(self, slot: int) -> int:
        return self._wheel.set_position(slot)

    def _read_slot(self) -> int:
        return self._wheel.get_position()
