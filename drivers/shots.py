"""What a detector is asked for, and what it gives."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:  # `lumitomo off` has no time to import NumPy.
    import numpy as np
    from numpy.typing import NDArray

Counts: TypeAlias = "NDArray[np.uint16]"


@dataclass(frozen=True)
class Exposure:
    """A flat panel has neither gain nor shutter, and ignores them."""

    exposure_s: float
    binning: int = 1
    em_gain: float = 1.0
    shutter_open: bool = True
