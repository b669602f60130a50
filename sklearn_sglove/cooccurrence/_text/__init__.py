"""From documents to tokens: how they are read and split, and which words are kept."""
