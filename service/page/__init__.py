"""The page, as the browser gets it."""
