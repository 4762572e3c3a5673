"""A state machine for each kind of device. A vendor's driver fills in the private hooks."""
