"""Records a program into a project, here or on another host."""
