"""Global searches that need no guess, and return the hypotheses from which a problem is solved."""
