"""The path of a request: prompting, planning, writer, checking, drawing, output."""
