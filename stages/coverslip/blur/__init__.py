"""How sharp each image is, and the groups that makes."""
