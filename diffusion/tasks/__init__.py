"""What the engine can be asked to do: complete, score, rewrite, repair and fill."""
