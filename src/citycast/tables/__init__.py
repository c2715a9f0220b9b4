"""The one reader and the one writer: formats, column names, values, times and limits."""
