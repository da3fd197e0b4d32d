"""The main window and what it is made of: menus, files, layout and dialogs."""
