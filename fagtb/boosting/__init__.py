"""Fair adversarial gradient tree boosting."""
