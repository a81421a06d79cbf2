"""Images and labels: the reader, the paper's datasets and the splits."""
