"""Many runs: it names the schedules of faults, tries each, and counts the broken ones."""
