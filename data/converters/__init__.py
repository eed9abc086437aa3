"""Converters from public data sets to manifests."""
