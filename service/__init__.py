"""The worklist: studies in from a PACS, a folder or uploads, and sorted drafts out. `m3fm demo` runs on it too."""

AE_TITLE = "M3FM"
LOOPBACK = "127.0.0.1"
MAX_UPLOAD_MB = 600  # a thousand uncompressed CT slices
SETTLE_SECONDS = 30
KEEP_DAYS = 30
