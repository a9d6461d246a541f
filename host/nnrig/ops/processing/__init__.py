"""Stages before and after a model. Each is one numpy function: an app's step on the host, and a layer's reference."""
