"""Stand-ins for the outside world, in a database of their own that no rollback reaches."""
