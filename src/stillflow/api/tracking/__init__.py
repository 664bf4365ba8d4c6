"""Objects that know which variables and other objects they hold, so that they can be saved together."""
