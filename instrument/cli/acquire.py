"""Commands that drive the bench."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from drivers.errors import DeviceError
from instrument.cli.common import BenchOption, JsonFlag, OutOption, YesFlag, new_folder, show, tell
from instrument.storage.folders import path_safe
from recon.errors import InputError, blame

if TYPE_CHECKING:
    from instrument.settings.bench.model import Bench
    from instrument.workflow import Finished

commands = typer.Typer()

NoReconFlag = Annotated[bool, typer.Option("--no-recon", help="Only take the frames.")]


@commands.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write them in.")],
    as_json: JsonFlag = False,
) -> None:
    """Write a commented bench file and protocols to edit."""
    from instrument.settings.bench.files import SIMULATED_BENCH
    from instrument.settings.protocol.files import BUILT_IN

    copies = {folder / "bench.toml": SIMULATED_BENCH}
    copies |= {folder / path.name: path for path in BUILT_IN.values()}
    for path in (*copies, folder):
        if path.is_file():
            raise InputError(f"{path}: exists, and is never overwritten. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, original in copies.items():
        shutil.copyfile(original, path)
    text = (
        f"Wrote {', '.join(path.name for path in copies)} in {folder}. There, try:\n"
        "  lumitomo scan xlct.toml --bench bench.toml --dry-run"
    )
    show(as_json, {"files": [str(path) for path in copies]}, text)


@commands.command()
def scan(
    protocol_name: Annotated[
        str,
        typer.Argument(
            metavar="PROTOCOL", help="A protocol file, or xlct, xlct-low-dose, fmt, blt or ct."
        ),
    ],
    bench_file: BenchOption = None,
    subject: Annotated[str | None, typer.Option(metavar="ID", help="The subject's id.")] = None,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Check the limits; give duration, dose and disk space."),
    ] = False,
    no_recon: NoReconFlag = False,
    yes: YesFlag = False,
    out: OutOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a protocol, and reconstruct what it takes."""
    from instrument.acquisition.dry_run import rehearse
    from instrument.scanfile.create import require_space
    from instrument.settings.protocol.files import load_protocol
    from instrument.storage import calibration_store

    protocol, bench = load_protocol(protocol_name), _bench(bench_file)
    with blame(Path(protocol_name)):
        protocol = protocol if subject is None else protocol.for_subject(subject)
        rehearsal = rehearse(bench, protocol)
    require_space(out or Path(), rehearsal.disk_bytes)
    calibration_store.for_a_scan(bench)
    if any(each.is_described for each in protocol.subjects):
        from instrument.workflow import check_subjects

        check_subjects(bench, protocol)
    if dry_run:
        show(as_json, rehearsal.facts(), rehearsal.describe())
        return

    from instrument.cli.supervise import confirm_sources, supervised
    from instrument.simulation.bench import rig_for
    from instrument.workflow import scan_and_reconstruct

    tell(rehearsal.describe())
    confirm_sources(bench, yes, protocol.subjects[0].id)
    with _saying_how_to_go_on(folder := new_folder(out, path_safe(protocol.name))):
        rig = rig_for(bench, notice=tell)
        finished = supervised(
            rig,
            lambda observer: scan_and_reconstruct(rig, protocol, folder, observer, not no_recon),
        )
    _show_finished(as_json, folder, finished)


@commands.command()
def resume(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of the scan or run.")],
    bench_file: Annotated[
        Path | None,
        typer.Option("--bench", metavar="FILE", help="A bench file, if the ports have changed."),
    ] = None,
    no_recon: NoReconFlag = False,
    yes: YesFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Finish an interrupted scan."""
    from instrument.acquisition.engine.run import stored_header
    from instrument.cli.supervise import confirm_sources, supervised
    from instrument.simulation.bench import rig_for
    from instrument.workflow import resume_and_reconstruct

    folder = folder.parent if folder.is_file() else folder
    header = stored_header(folder)
    bench = _bench(bench_file) if bench_file else header.bench
    is_alone = header.protocol and len(header.protocol.subjects) == 1  # Or it is asked for later.
    confirm_sources(bench, yes, header.subject.id if is_alone else "")
    rig = rig_for(bench, notice=tell)
    finished = supervised(
        rig, lambda observer: resume_and_reconstruct(rig, folder, observer, not no_recon)
    )
    _show_finished(as_json, folder, finished)


@commands.command()
def off(bench_file: BenchOption = None, as_json: JsonFlag = False) -> None:
    """Switch every source off, even during a scan. Without --bench, on every bench in use."""
    from instrument.acquisition.safety.off import switch_off
    from instrument.settings.bench.files import load_bench

    names = switch_off(load_bench(bench_file) if bench_file else None)
    text = f"Confirmed off: {', '.join(names)}."
    if not names:
        text = "No source was reached: simulated ones need no switching off. Name a real --bench."
    show(as_json, {"off": names}, text)


@commands.command()
def emulate(
    write_bench: Annotated[
        Path, typer.Option(metavar="FILE", help="The bench file to write, once all is ready.")
    ],
    log: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Log each change of a source.")
    ] = None,
    bench_file: Annotated[
        Path | None, typer.Option("--bench", metavar="FILE", help="Emulate this bench's devices.")
    ] = None,
    fault: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DEVICE:FAULT@S", help="Inject a fault S seconds after the first light."
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Serve the emulated devices on loopback, in real time, until Ctrl-C."""
    from instrument.settings.bench.files import load_bench
    from instrument.simulation.emulate import emulating, wait_for_signal, warm_twin

    bench = load_bench(bench_file)
    with emulating(bench, warm_twin(bench), write_bench, log, fault or ()):
        show(as_json, {"bench": str(write_bench)}, f"Ready. Use --bench {write_bench}")
        wait_for_signal()


@commands.command()
def selftest(
    bench_file: BenchOption = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    radiate: Annotated[bool, typer.Option("--radiate", help="Also switch the sources on.")] = False,
    door: Annotated[
        bool, typer.Option("--door", help="Check the interlock while you open the door.")
    ] = False,
    wire_log: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Record the serial traffic.")
    ] = None,
    replay: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Run against a wire log, not a bench.")
    ] = None,
    yes: YesFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Check each device of a bench. No source comes on unless asked."""
    from drivers.emulators.plain_scene import PlainScene
    from instrument.acquisition.engine.rig import Rig
    from instrument.acquisition.selftest import report, wire
    from instrument.acquisition.selftest.checks import Scope, run_checks
    from instrument.cli.supervise import confirm_sources, supervised

    if replay:
        results = wire.replay(replay)
    else:
        rig, scope = Rig(_bench(bench_file), PlainScene()), Scope(radiate, door)
        confirm_sources(rig.bench, yes or not radiate)
        with wire.recording(wire_log, rig, scope):
            results = supervised(rig, lambda observer: run_checks(rig, scope, observer), rig.held())
    if junit:
        report.write_junit(junit, results)
    show(as_json, report.facts(results), report.table(results))
    if any(result.verdict == "FAIL" for result in results):
        raise typer.Exit(1)


@commands.command()
def condition(
    bench_file: BenchOption = None,
    first_step: Annotated[
        int, typer.Option("--from", min=1, help="The voltage step to start at.")
    ] = 1,
    yes: YesFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Condition a new or long idle X-ray tube. Take the subject out, and shield the panel."""
    from instrument.acquisition.engine import conditioning
    from instrument.acquisition.engine.rig import Rig
    from instrument.cli.supervise import confirm_sources, supervised

    rig = Rig(_bench(bench_file))
    tell("Take the subject out, and shield the panel. All the steps take over an hour.")
    confirm_sources(rig.bench, yes)
    supervised(rig, lambda observer: conditioning.condition(rig, observer, first_step))
    show(as_json, {"conditioned": True}, "The tube is conditioned.")


@contextmanager
def _saying_how_to_go_on(folder: Path) -> Iterator[None]:
    """A folder that got no scan is taken away, so that the same command can be given again."""
    from instrument.scanfile.layout import SCAN_NAME

    try:
        yield
    except (DeviceError, OSError) as error:
        advice = "No frame was taken and no dose given. Start the scan again."
        if any(folder.rglob(SCAN_NAME)):
            advice = f'The frames so far are kept. To go on: lumitomo resume "{folder}"'
        raise DeviceError(f"{error}\n{advice}") from error
    finally:
        with suppress(OSError):  # Only an empty one goes.
            folder.rmdir()


def _bench(path: Path | None) -> "Bench":
    from instrument.settings.bench.devices import check_drivers
    from instrument.settings.bench.files import load_bench

    bench = load_bench(path)
    with blame(path or Path("the simulated bench")):
        check_drivers(bench)
    if bench.simulated:
        tell("This is the simulated bench: no real device is used.")
    return bench


def _show_finished(as_json: bool, folder: Path, finished: "list[Finished]") -> None:
    from instrument.reporting import summary

    every_fact, texts = [], []
    for scan_file, outcome, ct, _ in finished:
        facts = {"scan": str(scan_file)}
        texts.append(f"Scan: {scan_file}")
        if outcome:
            facts |= summary.facts(outcome, scan_file.parent)
            texts.append(summary.describe(outcome, scan_file.parent))
        if ct:
            facts["ct"] = str(ct)
            texts.append(f"CT: {ct}")
        every_fact.append(facts)
    last = every_fact[-1] if every_fact else {}
    text = "\n".join(texts) or f"{folder} is complete already. `lumitomo recon` reconstructs it."
    show(as_json, last | {"folder": str(folder), "scans": every_fact}, text)
    if problems := [each.problem for each in finished if each.problem]:
        raise DeviceError("\n".join(problems))
