"""The actions of the menus that belong to no one feature, and the place of every action in the menus."""
