"""The monitor node: reports expiry and drift of the results in force on /diagnostics."""
