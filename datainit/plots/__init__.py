"""Charts and pictures, from records and arrays. Needs no torch."""
