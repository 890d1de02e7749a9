"""The terms of the objective, one for each kind of evidence."""
