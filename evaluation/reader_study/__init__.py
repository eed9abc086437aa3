"""A blinded reader study: its sheets and their scores."""
