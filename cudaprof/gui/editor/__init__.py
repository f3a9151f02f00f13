"""The source lens: an editor, and beside it what the compiler made of the text."""
