"""The table of cases, its facts and its split."""
