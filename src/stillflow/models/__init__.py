"""Model files: opening, loading, confining, freezing and describing them."""
