"""Records what a task does before it pauses, and checks its resumed run against that record."""
