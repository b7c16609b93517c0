"""Models as files: exports, checkpoints, hub files, and the weights of other projects."""
