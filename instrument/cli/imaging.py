"""Commands that calibrate the bench and image on it."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from instrument.cli import calibrate
from instrument.cli.common import (
    BenchOption,
    JsonFlag,
    OutOption,
    named_value,
    new_folder,
    show,
    tell,
    without_collecting,
)
from recon.errors import InputError

if TYPE_CHECKING:
    from instrument.simulation.demo import Ordered

commands = typer.Typer()
commands.add_typer(calibrate.commands, name="calibrate")


@commands.command()
@without_collecting()
def demo(
    mode: Annotated[str, typer.Option(metavar="xlct|fmt|blt", help="The imaging mode.")] = "xlct",
    phantom: Annotated[
        str, typer.Option(metavar="cylinder|mouse|MODEL.toml", help="The simulated subject.")
    ] = "cylinder",
    source: Annotated[
        list[str] | None,
        typer.Option(
            metavar="X,Y,Z,RADIUS[,CONCENTRATION]",
            help="A sphere of probe, in mm and nW/mm³ (1/mm in FMT). Repeat it for more.",
        ),
    ] = None,
    lobes: Annotated[
        int, typer.Option(min=1, max=8, help="Make each source a chain of so many balls.")
    ] = 1,
    uptake: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ORGAN=CONCENTRATION", help="Uptake that fills an organ. Repeat it for more."
        ),
    ] = None,
    no_probe: Annotated[
        bool, typer.Option("--no-probe", help="Simulate only the autofluorescence.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, help="Changes the noise, and the mouse.")] = 0,
    bench: BenchOption = None,
    protocol: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A protocol file or name, in place of --mode."),
    ] = None,
    out: OutOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Scan a phantom on the simulated bench, and compare what is found with the truth."""
    from instrument.cli.supervise import supervised
    from instrument.processing.scan import reconstruct_scan
    from instrument.reporting.folder import save_result
    from instrument.reporting.summary import describe, facts
    from instrument.settings.bench.files import load_bench
    from instrument.settings.protocol.files import load_protocol
    from instrument.settings.protocol.model import OPTICAL_MODES
    from instrument.simulation.bench import calibrate_once
    from instrument.simulation.demo import Demo, describe_truth

    if source and no_probe:
        raise InputError("give --source or --no-probe, not both")
    if mode.lower() not in OPTICAL_MODES:
        raise InputError(f"--mode {mode}: give one of {', '.join(OPTICAL_MODES)}")
    sources = list(map(_source, source)) if source else [] if no_probe else None
    levels = dict(
        named_value("--uptake", text, "an organ's", "liver=0.01") for text in uptake or []
    )
    scan = load_protocol(protocol or mode)
    job = Demo(scan, phantom, sources, seed, load_bench(bench), lobes, levels)
    folder = new_folder(out, "demo")
    calibrate_once(job.rig.bench, tell)
    scan_file = supervised(job.rig, job.scanner(folder))
    tell("Reconstructing.")
    result = reconstruct_scan(scan_file)
    save_result(folder, result)

    shown, truth = job.in_phantom(result), job.truth(result)
    origin = ", ".join(f"{value:.1f}" for value in job.ct_origin_mm)
    text = [
        describe(shown, folder),
        f"These are the phantom's coordinates. The report's have their origin at ({origin}).",
        describe_truth(truth, shown.amount_unit),
        job.describe_cost(result),
    ]
    more = {
        "truth": list(map(asdict, truth)),
        "ct_origin_mm": job.ct_origin_mm,
        "duration_s": round(job.rehearsal.duration_s, 1),
        "dose_mgy": result.dose_mgy,
    }
    show(as_json, facts(shown, folder) | more, "\n".join(text))


@commands.command()
def ct(
    scan: Annotated[Path, typer.Argument(metavar="SCAN.nxs", help="An NXtomo cone-beam scan.")],
    size: Annotated[int | None, typer.Option(metavar="N", help="Voxels along each side.")] = None,
    voxel: Annotated[float | None, typer.Option(metavar="MM", help="The side of a voxel.")] = None,
    hounsfield: Annotated[bool, typer.Option("--hounsfield", help="Write HU, not 1/mm.")] = False,
    truncated: Annotated[
        bool, typer.Option("--truncated", help="Go on though the subject is wider than the field.")
    ] = False,
    out: OutOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Reconstruct the CT of a cone-beam scan, by FDK."""
    from instrument.processing.ct_file import reconstruct_ct
    from recon.result import failures

    found = reconstruct_ct(scan, size, voxel, truncated)
    path = (found.in_hounsfield() if hounsfield else found).save(new_folder(out, "ct"))
    volume, unit = found.volume, "HU" if hounsfield else "1/mm"
    warnings = failures(found.checks)
    facts = {"ct": str(path), "folder": str(path.parent), "shape": volume.values.shape}
    facts |= {"voxel_mm": volume.voxel_mm, "unit": unit, "warnings": warnings}  # type: ignore[dict-item]
    made = f"{path}: {len(volume.values)}³ voxels of {volume.voxel_mm:.4g} mm, in {unit}"
    show(as_json, facts, "\n".join([made, *(f"Warning: {each}" for each in warnings)]))


def _source(text: str) -> "Ordered":
    from instrument.simulation.demo import Ordered

    try:
        x, y, z, *sizes = map(float, text.split(","))
    except ValueError:
        sizes = []
    if len(sizes) not in (1, 2):
        raise InputError(
            f"--source {text}: give four numbers in mm, X,Y,Z,RADIUS, and if you like a fifth, "
            "the concentration"
        )
    if not (math.isfinite(x + y + z + sum(sizes)) and min(sizes) > 0):
        raise InputError(
            f"--source {text}: the numbers must be finite, and the radius and the concentration "
            "above zero"
        )
    return Ordered((x, y, z), *sizes)
