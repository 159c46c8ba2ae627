"""Ways to fill unknown cells. Each is a record of pure functions: see `interface`."""
