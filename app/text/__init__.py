"""The prototxt text panes."""
