"""From series to point clouds, and from clouds to persistence."""

from ._clouds import Clouds
from ._laplacian import LaplacianReducer
from ._persistence import PersistenceScorer
from ._takens import TakensEmbedder

__all__ = ["Clouds", "LaplacianReducer", "PersistenceScorer", "TakensEmbedder"]
