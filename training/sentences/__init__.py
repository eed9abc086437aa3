"""What a sentence decoder learns from, the constraint that is made of it, and the check of what it writes."""
