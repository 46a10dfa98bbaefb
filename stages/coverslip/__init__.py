"""Medical-imaging networks whose answers come with a guarantee."""
