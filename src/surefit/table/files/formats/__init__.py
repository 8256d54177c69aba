"""From bytes to cells: a module for each format, and what text files and sheets share."""
