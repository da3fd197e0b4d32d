"""The node editor: undoable edits, scene, items, gestures and automatic layout."""
