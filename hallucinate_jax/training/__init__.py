"""One training loop for every method, and the workdir that it keeps."""
