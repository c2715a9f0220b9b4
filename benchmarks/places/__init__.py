"""Measurements of `places`. Each script takes its data as an argument."""
