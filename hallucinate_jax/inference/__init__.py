"""Using a trained model: loading it, completing grids and files, and scoring it."""
