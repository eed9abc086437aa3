"""Reading DICOM, NIfTI and plain images."""
