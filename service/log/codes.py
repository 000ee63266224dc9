"""How the log codes what it stores."""

# A decision or an outcome is 1 (positive), 0 (negative) or this.
NONE = -1
SERVED, SHADOW = 0, 1
EXTERNAL_VERSION = 0
