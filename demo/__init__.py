"""The Gradio page."""

MAX_UPLOAD_MB = 600  # a thousand uncompressed CT slices
