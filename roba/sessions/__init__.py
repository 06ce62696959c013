"""Read-only views of claude's logs."""
