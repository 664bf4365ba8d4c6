"""What is decided about stages before their code is written. `pipeline.py` has the order."""
