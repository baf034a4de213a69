"""The kind of inference that a quantity gets."""

from bootstats.inference.efficient import EfficientInference, TwoWayEfficientInference
from bootstats.inference.inference import Inference
from bootstats.inference.pooled import Pooled
from bootstats.inference.replicated import Replicated
from bootstats.inference.subclusters import SubclusterInference
from bootstats.inference.wild import TwoWayInference, WildInference
from bootstats.quantities import Imputed, Quantity
from bootstats.resampling.schemes.replicates import ScaledSquares
from bootstats.resampling.subclusters import SubclusterSandwich
from bootstats.resampling.wild_instruments import StagesSandwich, TwoWayStagesSandwich
from bootstats.resampling.wild_sandwich import TwoWaySandwich, WildSandwich


def infer(quantity: Quantity) -> Inference:
    if isinstance(quantity, Imputed):
        return Pooled(quantity)
    match rule := quantity.run.variance:
        case ScaledSquares():
            return Replicated(quantity, rule)
        case SubclusterSandwich():
            return SubclusterInference(quantity, rule)
        case TwoWayStagesSandwich():
            return TwoWayEfficientInference(quantity, rule)
        case StagesSandwich():
            return EfficientInference(quantity, rule)
        case TwoWaySandwich():
            return TwoWayInference(quantity, rule)
        case WildSandwich():
            return WildInference(quantity, rule)
    return Inference(quantity)
