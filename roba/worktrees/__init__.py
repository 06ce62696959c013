"""The folders in which runs work: which exist, and what a run changed in one."""
