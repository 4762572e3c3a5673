"""Read a scan file, finished or not."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import h5py
import numpy as np

from drivers.shots import Counts
from instrument.scanfile import layout
from instrument.scanfile.frames import Detector, Frame, Kind, Reading
from instrument.scanfile.layout import Header
from recon.arrays import Floats
from recon.errors import InputError


@dataclass(frozen=True, eq=False)
class Stack:
    """Committed frames of one detector. Pixels stay in the file until they are asked for."""

    detector: Detector
    data: h5py.Dataset | None
    slots: tuple[int, ...] = ()
    readings: tuple[Reading, ...] = ()

    def __len__(self) -> int:
        return len(self.slots)

    def __getitem__(self, index: int) -> Frame:
        slot = self.slots[index]
        assert self.data is not None
        return Frame(self.detector, self.data[slot], self.readings[index])

    def __iter__(self) -> Iterator[Frame]:
        return (self[index] for index in range(len(self)))

    @property
    def shape(self) -> tuple[int, int]:
        return (0, 0) if self.data is None else self.data.shape[1:]

    def of(self, kind: Kind, filter_slot: int | None = None) -> Self:
        chosen = [
            index
            for index, reading in enumerate(self.readings)
            if reading.kind == kind and filter_slot in (None, reading.filter_slot)
        ]
        return replace(
            self,
            slots=tuple(self.slots[index] for index in chosen),
            readings=tuple(self.readings[index] for index in chosen),
        )

    def values(self, field: str) -> Floats:
        """One field of every reading, such as "angle_deg"."""
        return np.array([getattr(reading, field) for reading in self.readings], float)

    def counts(self) -> Counts:
        """Every frame at once: (frames, rows, columns)."""
        return np.array([frame.counts for frame in self]).reshape(len(self), *self.shape)


class Scan:
    """The frames that were committed when it was opened. To follow a running scan, open it again.

    `attachments` holds the calibration and model files that were stored with it, by name.
    """

    def __init__(self, path: Path) -> None:
        self.path = path / layout.SCAN_NAME if path.is_dir() else path
        if not self.path.is_file():
            raise InputError(f"{self.path}: no such scan file")
        try:
            self._file = h5py.File(self.path, locking=False)
        except OSError as error:
            raise InputError(f"{self.path}: not a whole HDF5 file: {error}") from error
        try:
            self.header = self._header()
            self.finished = bool(self._file[layout.FINISHED][()])
            self.dose_mgy = float(self._file[layout.DOSE][()])
            self.panel = self._stack("panel")
            self.camera = self._stack("camera")
        except InputError:
            self.close()
            raise
        except (KeyError, OSError, ValueError) as error:
            self.close()
            raise InputError(f"{self.path}: damaged, or not a lumitomo scan: {error}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    @property
    def attachments(self) -> dict[str, bytes]:
        blobs = self._file[layout.ATTACHMENTS].values()
        return {blob.attrs["name"]: blob[()].tobytes() for blob in blobs}

    def _header(self) -> Header:
        version = self._file[layout.RECORD]["format_version"][()]
        if version > layout.FORMAT_VERSION:
            raise InputError(f"{self.path}: has format version {version}. Update lumitomo.")
        return Header.model_validate_json(self._file[layout.HEADER][()])

    def _stack(self, detector: Detector) -> Stack:
        def dataset(path: str) -> h5py.Dataset:
            return self._file[layout.place(detector, path)]

        if layout.ENTRIES[detector] not in self._file:
            return Stack(detector, None)
        # The keys come first, so that all that a valid one vouches for has been written.
        keys = dataset(layout.KEY)[()].tolist()
        for slot in np.flatnonzero(self._file.get(layout.place(detector, layout.IS_REPEAT), [])):
            keys[slot] = Kind.REPEAT
        columns = {name: dataset(each.path)[()].tolist() for name, each in layout.COLUMNS.items()}
        columns["filter_slot"] = [int(slot) for slot in columns["filter_slot"]]
        slots = tuple(slot for slot, key in enumerate(keys) if key != Kind.INVALID)
        readings = tuple(
            Reading(Kind(keys[slot]), **{name: values[slot] for name, values in columns.items()})
            for slot in slots
        )
        return Stack(detector, dataset(layout.DATA), slots, readings)
