"""What every layer needs from the host: compilation, threads, memory, limits and progress."""
