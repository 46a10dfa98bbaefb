"""What every layer shares: errors, typed settings and safe files."""
