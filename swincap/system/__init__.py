"""The machine: cores, threads, files and the terminal."""
