"""What NumPy, Python and others have removed since 2019, which `stillflow run` brings back. `table.txt` lists it."""
