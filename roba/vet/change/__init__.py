"""What is under review, frozen in git objects."""
