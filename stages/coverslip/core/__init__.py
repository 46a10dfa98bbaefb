"""What every layer shares: errors, files, parallel work and the stage."""
