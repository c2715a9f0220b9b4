"""MSTDP, the Multi-scale Spatial-Temporal Decoupled Predictor of Huang, Wang, Huang, González, Jin and Xu.

Section and equation numbers in this package are that paper's; `docs/methods/mstdp.md` maps them to the code.
"""

from citycast.people.models.mstdp.model import Mstdp

__all__ = ["Mstdp"]
