"""GeoLM: finding the places in a text, and linking them to a gazetteer."""
