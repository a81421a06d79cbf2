"""The initializers: the walk over the layers, and one small file for each method."""
