"""How a request or task runs: as a process that meets the world only by asking the scheduler."""
