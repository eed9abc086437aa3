"""What the encoder stage learns from: examples, painted lesions and distortions."""
