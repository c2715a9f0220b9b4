"""Matching: blocking -> features -> ranker, with the encoder for the doubtful."""

from citycast.places.matching.linking import match

__all__ = ["match"]
