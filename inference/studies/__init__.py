"""Finding, grouping and loading studies."""
