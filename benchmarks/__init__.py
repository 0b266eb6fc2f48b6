"""Times real bot processes against the sandbox. See docs/performance.md."""
