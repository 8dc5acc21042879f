"""`lesson verify`: the gates that keep every lesson true to the code."""
