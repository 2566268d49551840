"""Images and labels, from wherever users keep them."""
