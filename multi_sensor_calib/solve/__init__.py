"""The solver. Data flows once through frontend/, initialise/, problem/ and verdict/; methods/ joins them per pair."""
