"""From fetches and feeds to a scheduled, single-assignment plan. Never edits the graph."""
