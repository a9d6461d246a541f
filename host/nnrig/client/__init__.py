"""The near end of `nnrig serve`: what `rt.ModelClient` and the `http://` target share."""
