"""The language model that SpaBERT and GeoLM share, and a vector for each place."""
