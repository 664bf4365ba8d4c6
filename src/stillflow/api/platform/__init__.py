"""What programs need around their graphs: flags, logging, tests and version switches."""
