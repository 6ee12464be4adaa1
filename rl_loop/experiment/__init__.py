"""`minigo compare`: trials of several variants, and the differences between them."""
