"""Bytes to plain data and back: protobuf schemas, checkpoints, records and events."""
