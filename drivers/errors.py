"""What can go wrong with a device."""


class DeviceError(RuntimeError):
    """A device or a run failed. The message names the device and the cause."""
