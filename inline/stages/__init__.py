"""The six stages of the line, as plain objects: messages in, messages out."""
