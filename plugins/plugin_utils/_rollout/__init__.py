"""Takes the changes that the reconciler has decided on through their steps."""
