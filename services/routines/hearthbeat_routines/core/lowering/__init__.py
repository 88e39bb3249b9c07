"""Turns one routine into the hub's form, with rooms resolved to their present members.

What the home lacks is a `Gap`. It stops the routine in a condition, in a step that is waited for,
or in every trigger of a list, however deep these stand. Any other step keeps its place, so that
paths stay as they were written: its action fails, and the rest goes on.
"""

from hearthbeat_routines.core.lowering.definition import Definition
from hearthbeat_routines.core.lowering.finder import NOWHERE, Gap, Lack, ThingTable
from hearthbeat_routines.core.lowering.routine import Lowered, lower

__all__ = ["NOWHERE", "Definition", "Gap", "Lack", "Lowered", "ThingTable", "lower"]
