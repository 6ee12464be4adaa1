"""A Go engine that speaks the Go Text Protocol. docs/gui.md says what it understands."""
