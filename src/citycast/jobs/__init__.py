"""Whole runs, from a file to an output folder."""
