"""Tools for those who write lessons: `lesson verify` and `lesson mutate`. Only a clone has them."""
