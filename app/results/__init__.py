"""The Results panel and menu."""
