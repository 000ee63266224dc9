"""`fagtb demo`: a running service with models, traffic and an alert."""
