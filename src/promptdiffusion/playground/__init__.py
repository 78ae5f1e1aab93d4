"""The playground: a Gradio page and an HTTP API over one loaded model."""
