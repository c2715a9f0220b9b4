"""Measurements of `people`. Each script takes its data as an argument."""
