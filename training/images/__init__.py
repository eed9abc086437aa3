"""The images that training reads, and the heads that are fitted to their features."""
