"""Accuracy in mice that differ from their model, on the tables that living_cases.py writes.

python benchmarks/living.py FOLDER [--model MODEL.toml] [--only PATTERN] [--prior NAME=VALUE]

A lesion is missed if no source lies within 3 mm of it. A source is false if no lesion claims it.
"""

import argparse
import json
import sys
import time
from collections import defaultdict
from dataclasses import replace
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

import numpy as np

from recon import metrics
from recon.formats.flux_table import read_flux_table, read_spectrum
from recon.formats.model_file import read_model
from recon.priors import Priors
from recon.reconstruct import reconstruct
from recon.result import Result

MISSED_MM = 3.0
COLUMNS = (
    *("Kind", "N", "Error, mm", "Amount off", "Worst amount", "Missed", "Of those, over the limit"),
    *("False", "Dice", "Liver off", "Centres in 2 sd", "Amounts in 2 sd"),
)
COVERED = "center covered", "amount covered"


def score(result: Result, truth: dict, scores: dict[str, list]) -> None:
    lesions = {name: part for name, part in truth.items() if name not in ("liver", "background")}
    found = [each for each in result.sources if each.shape not in truth]
    matches = metrics.match(
        [each.center_mm for each in found], [e["center"] for e in lesions.values()]
    )
    unclaimed = len(found)
    for (name, part), index in zip(lesions.items(), matches, strict=True):
        miss_mm = np.inf if index is None else np.subtract(found[index].center_mm, part["center"])
        if np.linalg.norm(miss_mm) > MISSED_MM:
            limit = result.detection_limit.at(np.array([part["center"]]))[0]
            scores["missed"].append(part["amount"] > limit)
            scores["error"].append(np.inf)
            scores["amount"].append(1.0)
            continue
        source, unclaimed = found[index], unclaimed - 1
        ratio = source.amount / part["amount"]
        scores["error"].append(np.linalg.norm(miss_mm))
        scores["amount"].append(abs(ratio - 1))
        scores["factor"].append(max(ratio, 1 / ratio))
        scores["center covered"].extend(np.abs(miss_mm) < 2 * np.array(source.center_sd_mm))
        scores["amount covered"].append(abs(source.amount - part["amount"]) < 2 * source.amount_sd)
        if name == "lobed":
            balls = list(map(metrics.Sphere, part["centres"], part["radii"]))
            inside = lambda at: np.any([ball.contains(at) for ball in balls], axis=0)  # noqa: B023, E731
            scores["dice"].append(metrics.dice(result.image, inside))
    if "liver" in truth:
        scores["liver"].append(abs(result.organs["liver"].amount / truth["liver"]["amount"] - 1))
    scores["false"].append(unclaimed > 0)


def print_table(kinds: dict[str, dict[str, list]]) -> None:
    def median(values: list, form: str) -> str:
        return format(np.median(values), form) if values else ""

    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for kind, of in kinds.items():
        cells = [kind, len(of["false"]), median(of["error"], ".2f"), median(of["amount"], ".0%")]
        cells += [f"{max(of['factor']):.1f} times" if of["factor"] else ""]
        cells += [len(of["missed"]), sum(of["missed"]), sum(of["false"])]
        cells += [median(of["dice"], ".2f"), median(of["liver"], ".0%")]
        cells += [f"{np.mean(of[what]):.0%}" if of[what] else "" for what in COVERED]
        print(f"| {' | '.join(map(str, cells))} |")
    for what in COVERED:
        values = [each for of in kinds.values() for each in of[what]]
        print(f"{what} by two deviations: {np.mean(values or np.nan):.0%} of {len(values)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--only", nargs="+", default=["*"], metavar="PATTERN")
    parser.add_argument("--prior", nargs="+", default=[], help="for an ablation, as fat_field=0")
    arguments = parser.parse_args()
    folder, model_of = arguments.folder, cache(read_model)
    priors = Priors(
        **{name: float(value) for name, value in (p.split("=") for p in arguments.prior)}
    )
    kinds = defaultdict(lambda: defaultdict(list))
    for name, truth in sorted(json.loads((folder / "truth.json").read_text()).items()):
        if not any(fnmatch(name, pattern) for pattern in arguments.only):
            continue
        kind, seed = name.rsplit("-", 1)
        measurement = read_flux_table(folder / "flux" / f"{name}.csv")
        if (spectrum := folder / f"{kind.split('-')[0]}_spectrum.csv").exists():
            measurement = replace(measurement, spectrum=read_spectrum(spectrum))
        anatomy = model_of(arguments.model or folder / f"mouse-{seed}.toml")
        started = time.process_time()
        score(reconstruct(anatomy, measurement, priors=priors), truth, kinds[kind])
        print(f"{name}: {time.process_time() - started:.1f} s of CPU", file=sys.stderr)
    print_table(kinds)


if __name__ == "__main__":
    main()
