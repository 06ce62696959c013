"""Many runs, in threads. Nothing here prints."""
