"""Run a suite of recipes over seeds, and write its tables and plots."""
