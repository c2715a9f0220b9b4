"""What places are."""
