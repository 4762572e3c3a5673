"""Short scans of the twin, through the real drivers and the engine."""

from instrument.acquisition.engine.rig import Rig
from instrument.acquisition.engine.run import run_protocol
from instrument.processing.attachments import scan_attachments
from instrument.settings.bench.files import load_bench
from instrument.settings.protocol.model import Protocol, Subject
from instrument.simulation.bench import calibrate_once
from instrument.simulation.twin.animal import Animal
from instrument.simulation.twin.phantoms import load_phantom
from instrument.simulation.twin.scene import Twin


def default_twin():
    """The cylinder, with one source."""
    phantom = load_phantom("cylinder")
    return Twin(Animal(phantom, [phantom.default_sphere()]))


def scan(scene, acquisition, folder, subject=None, bench=None, attachments=scan_attachments):
    bench = bench or load_bench()
    calibrate_once(bench)
    protocol = Protocol(sequence=[acquisition], subjects=[subject or Subject()])
    with Rig(bench, scene) as rig:
        return run_protocol(rig, protocol, folder, attachments=attachments)[0]
