"""From tables, GIS files, extracts and feeds to names with positions."""
