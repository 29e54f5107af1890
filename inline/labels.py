"""The one-byte codes that a pixel carries from `classify` to `grade`."""

BELT = 0
UNKNOWN = 1  # like nothing in training
GLARE = 2  # saturated: neither good nor defect
PRODUCT = 3  # product that no model has looked at, or a part that is left out of the defects
FIRST_CLASS = 4  # a model's class i has the code FIRST_CLASS + i
MOST_CLASSES = 256 - FIRST_CLASS

RESERVED_NAMES = ("belt", "unknown", "glare", "product")  # by code
