"""`lesson mutate`: mechanical mistakes in each solution, to find what the verdict misses."""
