"""What a fit may believe about the anatomy that it was given. The evidence chooses."""

from typing import NamedTuple

from recon.forward.adjustment import ROUGH_ANATOMY
from recon.sources.observation import Observation

DAMNING_ERROR = 5  # times the usual


class Belief(NamedTuple):
    """How far the anatomy may be off, as the deviations of `Adjustments`.

    It is seldom exact where the fit is not, so a model error counts against a tight belief.
    The looser the belief, the less linear the fit, and the more its error bars need `widening`.
    An ellipsoid can bend to what a rough anatomy misses, and so has more to earn there.
    """

    deviations: tuple[float, float, float, float]
    price: float
    usual_model_error: float
    widening: float
    ellipsoid_price: float = 0.0

    def price_at(self, model_error: float) -> float:
        return self.price + min(model_error / self.usual_model_error, DAMNING_ERROR) ** 2


AS_GIVEN = Belief((0.005, 0.005, 0.005, 0.01), price=0, usual_model_error=0.015, widening=1.0)
OPTICS_OFF = Belief((0.2, 0.15, 0.01, 0.01), price=8, usual_model_error=0.03, widening=1.3)
ORGANS_OFF = Belief(
    ROUGH_ANATOMY, price=14, usual_model_error=float("inf"), widening=1.8, ellipsoid_price=30
)


def beliefs_about(observation: Observation) -> tuple[Belief, ...]:
    """Those that are open, from the tightest to the loosest."""
    if not observation.sees_anatomy:
        return (AS_GIVEN,)
    if observation.forward.body.anatomy.is_rough:
        return (ORGANS_OFF,)
    return AS_GIVEN, OPTICS_OFF, ORGANS_OFF
