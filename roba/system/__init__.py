"""The machine: files, git, processes, HTTP and optional libraries."""
