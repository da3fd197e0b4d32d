"""The Data panel, and its dialogs for importing, choosing and augmenting data."""
