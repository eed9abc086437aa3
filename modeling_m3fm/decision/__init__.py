"""From the scores of a study's images to one decision: its observations, measurements and priority."""
