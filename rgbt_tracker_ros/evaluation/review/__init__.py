"""`track --report`: a page for judging a run that has no labels."""
