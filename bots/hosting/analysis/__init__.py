"""What the source code of a graph says about its pauses."""
