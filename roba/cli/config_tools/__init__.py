"""Work on config files that several verbs share."""
