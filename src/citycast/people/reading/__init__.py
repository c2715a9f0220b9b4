"""From files of pings, calls or stays to each person's cleaned records."""
