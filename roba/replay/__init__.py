"""Run the real claude with the model's replies taken from a file.

`script` reads the file, `model` is a loopback server that speaks the API, and `player` joins the
two to a run and compares each call's outcome with the recorded one.
"""
