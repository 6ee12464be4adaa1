"""One self-contained HTML page about one run, or about several together."""
