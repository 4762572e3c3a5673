"""A state machine for each kind of device, a module for each vendor, and their emulators."""
