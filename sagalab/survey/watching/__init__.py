"""What a test and its tasks do: deliveries, messages, statements, commits and calls."""
