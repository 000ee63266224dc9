"""How the log codes what it stores."""

# A decision or an outcome is 1 (positive), 0 (negative) or this. A numeric outcome counts as 1.
NONE = -1
# A row that its shadow could not score is counted under FAILED, with the cause as its decision.
SERVED, SHADOW, FAILED = 0, 1, 2
BAD_INPUTS, GRAPH_FAILED, NOT_LOADED = 0, 1, 2
EXTERNAL_VERSION = 0
NO_AREA = 0
