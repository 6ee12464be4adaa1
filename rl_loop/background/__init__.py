"""The threads that work beside the trainer, so that it waits for nothing but games."""
