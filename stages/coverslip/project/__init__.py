"""A user's project: the files that Coverslip gives it, and bringing them up to date."""
