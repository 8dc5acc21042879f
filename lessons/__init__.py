"""The lessons and electives."""
