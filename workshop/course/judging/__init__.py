"""The second half of a lesson's verdict: the learner's code must survive what the solution does."""
