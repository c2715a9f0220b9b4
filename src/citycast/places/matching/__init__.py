"""Matching: blocking -> evidence -> ranker, with the encoder for the doubtful."""

from citycast.places.matching.linking import match

__all__ = ["match"]
