"""One module for each make of device. None has met real hardware: see docs/devices.md."""
