"""One whole run: plan it from the config, hold the conversation, judge the work."""
