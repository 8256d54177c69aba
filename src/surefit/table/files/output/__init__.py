"""Writing results, to a file, a folder or standard output."""
