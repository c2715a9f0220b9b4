"""Grids, zones, distances, time zones and holidays."""
