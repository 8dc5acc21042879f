"""What happened in a run, as numbered lines and as a sequence diagram."""
