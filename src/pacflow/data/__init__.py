"""Reading, splitting, packing and augmenting images."""
