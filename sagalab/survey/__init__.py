"""`pytest --sagalab`: a survey of every task that a project's own tests reach.

`watching/` notes what each task does while the suite runs. `trying/` runs a few of those tests
again under faults, and compares the end states. `telling/` turns the answers into a report.
"""
