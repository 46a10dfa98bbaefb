"""Running a trained network once, and what is saved from that."""
