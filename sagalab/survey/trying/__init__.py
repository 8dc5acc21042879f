"""Running a test again with a fault in one of its tasks, and comparing the end states."""
