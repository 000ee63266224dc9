"""The Open Inference Protocol (v2) over REST, as an adapter on the predict-and-log path."""
