"""The default model under its default settings, mostly on subjects that it was not trained on."""
