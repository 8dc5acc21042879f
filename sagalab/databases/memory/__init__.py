"""Databases as values in memory. They are fast, and the explorer can compare their states."""
