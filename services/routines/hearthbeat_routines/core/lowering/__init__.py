"""Lowering turns a routine as written into the hub's form, with rooms resolved to their things.

Something that the routine names and the home lacks is a `Gap`. A gap stops the routine if it is in
a condition, in a step that is waited for, or in every trigger of a list, at any depth. Any other
step with a gap keeps its place, so that paths stay as written: its action fails, and the rest goes
on.
"""

from hearthbeat_routines.core.lowering.definition import Definition
from hearthbeat_routines.core.lowering.finder import NOWHERE, Gap, Lack, ThingTable
from hearthbeat_routines.core.lowering.routine import Lowered, lower

__all__ = ["NOWHERE", "Definition", "Gap", "Lack", "Lowered", "ThingTable", "lower"]
