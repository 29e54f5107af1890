"""From labelled pixels to pieces, verdicts and shots."""
