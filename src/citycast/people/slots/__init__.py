"""From records to timelines: each person's cell in each slot."""
