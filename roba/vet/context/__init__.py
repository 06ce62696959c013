"""Gathers the code that a model needs beside a diff: functions, callers, callees and files."""
