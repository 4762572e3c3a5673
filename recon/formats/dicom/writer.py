"""Volumes as DICOM series that share a study and a frame of reference."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from nibabel import orientations
from numpy.typing import NDArray
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.valuerep import format_number_as_ds

from recon.arrays import Floats
from recon.volume import between

LARGEST_STORED = 32767
UCUM = {"nW/mm³": "nW/mm3", "1/mm": "/mm", "µg/mm³": "ug/mm3"}


@dataclass(frozen=True)
class Study:
    """Series with one `identity` get one study and one frame of reference."""

    identity: str
    subject: str
    started: datetime | None

    def uid(self, *names: str) -> uid.UID:
        return uid.generate_uid(entropy_srcs=[self.identity, *names])


def write_ct(folder: Path, hounsfield: NDArray[Any], affine_mm: Floats, study: Study) -> None:
    """`affine_mm` is in RAS, as in a NIfTI file."""
    series = _series(study, uid.CTImageStorage, "CT", 1, "CT")
    _set(series, {"ImageType": ["DERIVED", "SECONDARY", "AXIAL"], "RescaleType": "HU"})
    _set(series, {"KVP": None, "AcquisitionNumber": None, "WindowCenter": 200, "WindowWidth": 2000})
    slope = max(float(np.abs(hounsfield).max()) / LARGEST_STORED, 1.0)
    _write(folder, series, hounsfield, slope, affine_mm)


def write_probe(
    folder: Path, per_mm3: NDArray[Any], affine_mm: Floats, study: Study, unit: str
) -> None:
    """As PET, which viewers lay over a CT. DICOM has no kind of volume for optical tomography."""
    series = _series(study, uid.PositronEmissionTomographyImageStorage, "PT", 2, f"Probe, {unit}")
    _set(series, {"ImageType": ["DERIVED", "PRIMARY"], "SeriesType": ["STATIC", "IMAGE"]})
    _set(series, {"Units": "NONE", "CountsSource": "EMISSION", "DecayCorrection": "NONE"})
    slope = float(np.abs(per_mm3).max()) / LARGEST_STORED or 1.0
    code, mapping = Dataset(), Dataset()
    code.CodeValue, code.CodingSchemeDesignator = UCUM.get(unit, "[arb'U]"), "UCUM"
    code.CodeMeaning = mapping.LUTExplanation = unit
    mapping.LUTLabel, mapping.MeasurementUnitsCodeSequence = "PROBE", [code]
    mapping.RealWorldValueSlope, mapping.RealWorldValueIntercept = slope, 0.0
    mapping.add_new("RealWorldValueFirstValueMapped", "SS", -LARGEST_STORED)
    mapping.add_new("RealWorldValueLastValueMapped", "SS", LARGEST_STORED)
    series.RealWorldValueMappingSequence = [mapping]
    _write(folder, series, per_mm3, slope, affine_mm)


def _series(study: Study, kind: uid.UID, modality: str, number: int, description: str) -> Dataset:
    series = Dataset()
    series.file_meta = FileMetaDataset()
    series.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    # A backslash would split the name into two values.
    subject = "".join(c if c.isprintable() and c != "\\" else "_" for c in study.subject)[:64]
    date, time = (
        f"{study.started:{form}}" if study.started else "" for form in ("%Y%m%d", "%H%M%S")
    )
    _set(
        series,
        {
            "SpecificCharacterSet": "ISO_IR 192",
            "SOPClassUID": kind,
            "PatientID": subject,
            "PatientName": subject.replace("=", "_").replace("^", "_"),
            "StudyInstanceUID": study.uid("study"),
            "FrameOfReferenceUID": study.uid("frame"),
            "SeriesInstanceUID": uid.generate_uid(),
            "StudyDate": date,
            "StudyTime": time,
            "SeriesDate": date,
            "SeriesTime": time,
            "Modality": modality,
            "SeriesNumber": number,
            "SeriesDescription": description,
            "Manufacturer": "lumitomo",
        },
    )
    required = "PatientBirthDate PatientSex ReferringPhysicianName StudyID AccessionNumber"
    _set(series, dict.fromkeys([*required.split(), "PositionReferenceIndicator"]))
    return series


def _write(
    folder: Path, image: Dataset, values: NDArray[Any], slope: float, affine_mm: Floats
) -> None:
    """Slices run as near as they can to the usual axial order, for viewers that assume it."""
    affine_mm = between("RAS", "LPS") @ affine_mm
    order = orientations.io_orientation(affine_mm)
    affine_mm = affine_mm @ orientations.inv_ornt_aff(order, values.shape)
    values = orientations.apply_orientation(values, order)
    spacing_mm = np.linalg.norm(affine_mm[:3, :3], axis=0)
    image.ImageOrientationPatient = _decimals((affine_mm[:3, :2] / spacing_mm[:2]).T)
    image.PixelSpacing = _decimals(spacing_mm[1::-1])
    image.SliceThickness = format_number_as_ds(float(spacing_mm[2]))
    image.RescaleSlope, image.RescaleIntercept = format_number_as_ds(slope), 0
    folder.mkdir(parents=True)
    for index, plane in enumerate(values.T):
        stored = np.round(plane / np.float64(slope)).astype("<i2", order="C")
        image.set_pixel_data(stored, "MONOCHROME2", 16)
        image.InstanceNumber = index + 1
        image.ImagePositionPatient = _decimals(affine_mm[:3] @ (0, 0, index, 1))
        image.save_as(folder / f"{index + 1:04}.dcm", enforce_file_format=True)


def _decimals(values: Floats) -> list[str]:
    return [format_number_as_ds(round(value, 9) + 0.0) for value in values.ravel().tolist()]


def _set(dataset: Dataset, elements: dict[str, Any]) -> None:
    for keyword, value in elements.items():
        setattr(dataset, keyword, value)
