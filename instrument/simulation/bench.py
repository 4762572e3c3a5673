"""The simulated bench as users meet it: a phantom mounted, and calibrations taken."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from drivers.emulators.bench import can_emulate
from drivers.settings import StageSettings
from instrument.acquisition.calibrating.detectors import calibrate_detectors
from instrument.acquisition.calibrating.geometry import calibrate_geometry
from instrument.acquisition.calibrating.radiometry import calibrate_radiometry
from instrument.acquisition.calibrating.session import Session, Taken, Target, emission_bands
from instrument.acquisition.engine.manual import take_steps
from instrument.acquisition.engine.rig import Rig
from instrument.scanfile.frames import Frame
from instrument.settings.bench.files import load_bench
from instrument.settings.bench.model import Bench
from instrument.settings.protocol.steps import Step
from instrument.simulation.mounting import SimulatedRig, SubjectTwin
from instrument.simulation.twin import targets
from instrument.simulation.twin.scene import Mounted, Twin
from instrument.storage import calibration_store as store
from instrument.storage.calibrations import Calibrations
from recon.errors import InputError

_PROCEDURES: dict[str, Callable[[Session], Taken]] = {
    "detectors": calibrate_detectors,
    "geometry": calibrate_geometry,
    "radiometry": lambda session: calibrate_radiometry(session, certified_radiances(session.bench)),
}


def certified_radiances(bench: Bench) -> dict[str, float]:
    """What the certificate of the simulated light panel says, for each emission filter."""
    names = (band.name for band in emission_bands(bench))
    return dict.fromkeys(names, targets.LIGHT_PANEL_NW_PER_MM2_SR)


def calibrate_once(
    bench: Bench, notice: Callable[[str], None] = lambda _: None, kinds: Sequence[str] = store.KINDS
) -> None:
    """Take whichever calibrations the twin of this bench lacks, or has for other settings."""
    bench = stand_in(bench)
    if due := [kind for kind in kinds if _is_due(bench, kind)]:
        notice("Calibrating the simulated bench. This is done once.")
        with simulated_session(bench) as session:
            for kind in due:
                taken = _PROCEDURES[kind](session)
                store.save(bench, kind, taken.values, taken.residuals)


def _is_due(bench: Bench, kind: str) -> bool:
    """A damaged one is left for the scan to refuse."""
    if store.newest(bench, kind) is None:
        return True
    if not (files := store.stored(bench, (kind,))):
        return False
    if store.fault(bench, kind):
        return True
    known = Calibrations(bench, files)
    return kind == "radiometry" and not known.has_filters(emission_bands(bench))


def stand_in(bench: Bench) -> Bench:
    """The bench with every device emulated here. A lab's own driver gives way to ours."""
    simulated, devices = load_bench().devices, {}
    for role, device in bench.devices.items():
        changes: dict[str, object] = {"emulated": True, "port": ""}
        if isinstance(ours := simulated[role], StageSettings):
            changes |= {"stage_name": ours.stage_name}
        if not can_emulate(device):
            changes |= {"driver": ours.driver}
        devices[role] = device.model_copy(update=changes)
    return bench.model_copy(update=devices)


@contextmanager
def simulated_session(bench: Bench, sample: float = 1.0) -> Iterator[Session]:
    """The twin mounts each target as it is asked for."""
    mounts = {
        Target.NOTHING: Mounted(),
        Target.LIGHT_PANEL: targets.LightPanel(),
        Target.BEAD_CARD: targets.BeadCard(),
        Target.SAMPLE: targets.ProbeSample(sample),
    }
    twin = Twin(Mounted(), bench=bench)
    with Rig(bench, twin) as rig:

        def take(target: Target, steps: Sequence[Step]) -> list[Frame]:
            twin.mounted = mounts[target]
            return take_steps(rig, steps)

        yield Session(bench, take)


def rig_for(
    bench: Bench, real_time: bool = False, notice: Callable[[str], None] = lambda text: None
) -> Rig:
    """Emulated detectors look at each subject in turn, and are calibrated at their first use."""
    if bench.detectors_emulated:
        try:
            calibrate_once(bench, notice)
        except InputError as error:  # Like a real bench, it can still scan.
            notice(f"This bench can't be calibrated: {error}")
    needs_scene = bench.panel.emulated or bench.camera.emulated
    return SimulatedRig(
        bench, SubjectTwin(Mounted(), bench=bench) if needs_scene else None, real_time
    )
