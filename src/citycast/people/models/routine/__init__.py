"""The default model: one small network over each person's own places and "somewhere new"."""

from citycast.people.models.routine.model import Routine

__all__ = ["Routine"]
