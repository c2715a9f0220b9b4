"""From files of trips, events or counts to one regular array of counts."""
