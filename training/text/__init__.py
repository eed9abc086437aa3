"""The text that training reads: real reports, composed ones and the vocabulary."""
