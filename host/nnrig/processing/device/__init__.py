"""An app's `[device]` table: its steps as layers before and after the model, in one graph."""
