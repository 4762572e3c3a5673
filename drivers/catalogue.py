"""From a driver's name in a bench file to its class."""

import pkgutil
import runpy
from typing import Any

from drivers.kinds.device import Device

BUILT_IN = {
    "andor-ixon": "drivers.vendors.andor_ixon:AndorIxon",
    "coherent-obis": "drivers.vendors.coherent_obis:CoherentObis",
    "hamamatsu-c7921": "drivers.vendors.hamamatsu_c7921:HamamatsuC7921",
    "newport-smc100": "drivers.vendors.newport_smc100:NewportSmc100",
    "princeton-pixis": "drivers.vendors.princeton_pixis:PrincetonPixis",
    "spellman-ux": "drivers.vendors.spellman_ux:SpellmanUx",
    "spellman-xrb011": "drivers.vendors.spellman_xrb011:SpellmanXrb011",
    "thorlabs-fw102c": "drivers.vendors.thorlabs_fw102c:ThorlabsFw102c",
    "thorlabs-sc10": "drivers.vendors.thorlabs_sc10:ThorlabsSc10",
}


def driver_class(name: str) -> type[Device[Any]]:
    """`name` is a built-in one, `package.module:Class` or `file.py:Class`."""
    place, _, class_name = BUILT_IN.get(name, name).rpartition(":")
    if not place:
        raise LookupError(f"allowed are {', '.join(BUILT_IN)}, or your own as file.py:Class")
    if place.endswith(".py"):
        return runpy.run_path(place)[class_name]
    return pkgutil.resolve_name(f"{place}:{class_name}")
