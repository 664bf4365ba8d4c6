"""Ready-made Estimators over feature columns."""
