"""The types of places."""
