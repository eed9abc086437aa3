"""Writing drafts as text, JSON, CSV and DICOM."""
