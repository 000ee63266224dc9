"""The information filter and constrained logistic regression."""
