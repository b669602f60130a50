"""What ``sglove link`` and ``sglove label`` do with files, on the first day and on later ones."""
