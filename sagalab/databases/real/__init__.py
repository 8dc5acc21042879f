"""The test's own databases. They stay real: the lab only steps in around statements and commits."""
