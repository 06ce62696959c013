"""The reviewer inside other programs: git's commit hook, and ReviewBench."""
