"""Small parts that the panels and the window share."""
