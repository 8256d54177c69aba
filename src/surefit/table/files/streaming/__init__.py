"""Reading a file in batches of bounded memory, by the same rules as a file that is read whole."""
