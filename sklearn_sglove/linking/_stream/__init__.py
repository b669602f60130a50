"""What both estimators run on: a stream's state, and the steps that give a new row its label."""
