"""A result's labels for a viewer to correct, with a model file that brings them back."""

import re
from dataclasses import asdict
from pathlib import Path

from instrument.reporting.exports import viewer_frame
from recon.anatomy.tissue import Tissue
from recon.figures.colours import tissue_colours
from recon.formats.nifti import write_array
from recon.formats.tomlfile import as_toml
from recon.result import Result

LABELS_NAME, MODEL_NAME = "labels.nii.gz", "model.toml"


def write_labels(folder: Path, result: Result) -> None:
    """With the CT to draw on, and the names and colours as 3D Slicer and ITK-SNAP read them."""
    folder.mkdir()
    turn, labels = viewer_frame(result, "RAS"), result.anatomy.labels
    write_array(folder / LABELS_NAME, labels.values, turn @ labels.affine)
    if result.ct:
        write_array(folder / "ct.nii.gz", result.ct.values, turn @ result.ct.affine, "1/mm")

    tissues = result.anatomy.tissues
    slicer = ["# Color table file slicer.ctbl", f"# {len(tissues) + 1} values", "0 air 0 0 0 0"]
    snap = ["# ITK-SnAP Label Description File", '0 0 0 0 0 0 0 "Clear Label"']
    for number, (tissue, colour) in enumerate(
        zip(tissues, tissue_colours(tissues), strict=True), start=1
    ):
        name, rgb = re.sub(r"[^\w.-]", "_", tissue.name), " ".join(map(str, colour))
        slicer.append(f"{number} {name} {rgb} 255")
        snap.append(f'{number} {rgb} 1 1 1 "{name}"')
    texts = {"slicer.ctbl": slicer, "itk-snap.label": snap, MODEL_NAME: _model_lines(result)}
    for name, lines in texts.items():
        (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")


def _model_lines(result: Result) -> list[str]:
    anatomy = result.anatomy
    lines = [
        f'labels = "{LABELS_NAME}"',
        f"refractive_index = {anatomy.refractive_index}",
        f"anisotropy = {anatomy.anisotropy}",
        f"approximate = {as_toml(anatomy.is_rough)}  # whether soft organs may be misplaced",
    ]
    if result.space == "LPS":
        lines.append('space = "LPS"  # the flux table is in the coordinates of a DICOM series')
    if result.ct and (started := result.provenance.get("started")):
        axes = viewer_frame(result, "RAS")[:3, :3].tolist()
        lines += ["", "[scan]  # that they were drawn on, and their file's axes in its frame"]
        lines += [f'started = "{started}"', f"axes = {axes}"]
    for number, tissue in enumerate(anatomy.tissues, start=1):
        lines += ["", f"[tissue.{as_toml(tissue.name)}]", f"label = {number}", *_given(tissue)]
    return lines


def _given(tissue: Tissue) -> list[str]:
    lines = [f"xray_mu = {tissue.xray_mu_per_mm}"] if tissue.xray_mu_per_mm else []
    for band, optics in ("emission", tissue.emission), ("excitation", tissue.excitation):
        if optics:
            given = ((key.removesuffix("_per_mm"), value) for key, value in asdict(optics).items())
            lines.append(f"{band} = {as_toml({key: value for key, value in given if value})}")
    return lines
