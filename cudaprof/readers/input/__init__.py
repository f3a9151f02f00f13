"""What readers share to get at the bytes, lines, cells and numbers of a file."""
