"""One run: it starts processes, delivers messages, moves the clock and applies faults."""
