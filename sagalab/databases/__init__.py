"""Databases, whose statements and commits are fault points."""
