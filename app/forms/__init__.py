"""Forms generated from the schema: the inspector and the solver's settings."""
