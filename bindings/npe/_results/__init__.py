"""Results: their parts, their files, their pictures, and comparisons of them."""
