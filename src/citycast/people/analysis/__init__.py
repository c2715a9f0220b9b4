"""From timelines or a forecast to flows, presence and patterns, scaled up and safe to share."""
