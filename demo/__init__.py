"""The worklist page with nothing kept on disk, for `m3fm demo` and the Space."""
