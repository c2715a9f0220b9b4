"""From records to stays, places, and each person's home and work."""
