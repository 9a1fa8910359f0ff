"""The forest's kinds of member. They take the X that its encoder makes."""

from .base import ForestMember
from .boosted import BoostedMember
from .layout import Layout, Rows
from .network import NetworkMember
from .quadratic import QuadraticMember
from .trees import GreedyTree, ObliqueTree, Projection, RandomTree, TreeMember
from .wide import WideMember

__all__ = [
    "BoostedMember",
    "ForestMember",
    "GreedyTree",
    "Layout",
    "NetworkMember",
    "ObliqueTree",
    "Projection",
    "QuadraticMember",
    "RandomTree",
    "Rows",
    "TreeMember",
    "WideMember",
]
