"""The answers as a table, a page, a JSON file and an exit status."""
