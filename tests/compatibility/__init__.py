"""What users may rely on: the public surface, and files stored by each release. See docs/compatibility.md."""
