"""What can go wrong with a device."""


class DeviceError(RuntimeError):
    """A device or a run failed. The message names the device and the cause."""


class Stopped(DeviceError):  # noqa: N818
    """The bench was told to stop, or stopped itself."""


class BadFrameError(DeviceError):
    """A frame was lost or can't be trusted. Taking it again may help."""
