"""Measurements of `flows`. Each script takes its data as an argument."""
