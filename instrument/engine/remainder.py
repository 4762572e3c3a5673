"""What a scan file still lacks. For a new one, that is its whole plan."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from instrument.protocol.rehearsal import Planned
from instrument.protocol.slots import SPARE_DARKS, Places, assign_slots
from instrument.protocol.steps import Step
from instrument.scanfile.frames import DETECTORS, Frame, Kind
from instrument.scanfile.reader import Scan
from recon.arrays import Floats

FRESH_DARKS = 3


class Task(NamedTuple):
    step: Step
    places: Places
    seconds: float = 0.0


@dataclass(frozen=True)
class Remainder:
    """`gains` are those already chosen, by filter slot. `witnesses` show how the subject lay."""

    tasks: list[Task]
    fresh_darks: list[Task]
    gains: dict[int, float]
    witnesses: list[Frame]
    panel_dark: Floats | None

    @classmethod
    def of(cls, scan: Scan, planned: Planned) -> Self:
        places, room = assign_slots(scan.header.bench, planned.steps)
        stored = {(name, slot) for name in DETECTORS for slot in getattr(scan, name).slots}
        gains = {each.filter_slot: each.em_gain for each in scan.camera.readings}
        tasks, done = [], []
        for step, slots, cost in zip(planned.steps, places, planned.costs, strict=True):
            if slots:
                shots = [s for s in step.shots if (s.detector, slots[s.detector]) not in stored]
            else:  # Test frames, which only a filter with no gain yet needs.
                shots = [] if step.filter_slot in gains else list(step.shots)
            if shots:
                tasks.append(Task(replace(step, shots=tuple(shots)), slots, cost.seconds))
            else:
                done.append(step)
        spares = {
            name: [slot for slot in range(each.number)[-SPARE_DARKS:] if (name, slot) not in stored]
            for name, each in room.items()
        }
        fresh_darks = [
            Task(step, {shot.detector: spares[shot.detector].pop(0)})
            for step in dict.fromkeys(done if tasks else [])
            for shot in step.shots * FRESH_DARKS
            if shot.kind == Kind.DARK and spares[shot.detector]
        ]
        witnesses = _witnesses(scan) if tasks else []
        dark = scan.panel.of(Kind.DARK).counts().mean(axis=0) if witnesses else None
        return cls(tasks, fresh_darks, gains, witnesses, dark)


def _witnesses(scan: Scan) -> list[Frame]:
    """The last projection, and the one nearest a right angle from it: they show any shift."""
    projections = scan.panel.of(Kind.PROJECTION)
    if not projections:
        return []
    angles_deg = projections.values("angle_deg")
    across = int(abs(angles_deg[-1] - angles_deg - 90).argmin())
    return [projections[index] for index in sorted({across, len(projections) - 1})]
