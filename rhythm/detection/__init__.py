"""Which genes cycle?"""

from ._detector import CyclingDetector
from ._null import FiniteDifferenceNull

__all__ = ["CyclingDetector", "FiniteDifferenceNull"]
