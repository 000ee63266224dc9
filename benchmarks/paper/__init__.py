"""Reproduce "Fair Adversarial Gradient Tree Boosting" into docs/paper.md."""
