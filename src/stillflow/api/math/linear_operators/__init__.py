"""Stacks of matrices that know their structure."""
